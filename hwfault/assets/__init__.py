"""Files that ship with the package. See CREDITS.md."""

from pathlib import Path

DIGITS = Path(__file__).with_name("digits.npz")
DIGITS_CLASSIFIER = Path(__file__).with_name("digits_mlp.onnx")
EXAMPLE_MISSION = Path(__file__).with_name("mission.toml")
DEMO_MISSION = Path(__file__).with_name("demo_mission.toml")
DIGITS_TRAINING_ROWS = 1200  # the classifier was trained on these first rows, and never saw the rest
