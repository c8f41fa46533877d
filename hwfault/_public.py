"""The public interface: everything that `import hwfault` offers."""

from fpga_models.arithmetic.format import Format
from fpga_models.arithmetic.modes import Overflow, Rounding
from fpga_models.errors import InputError
from fpga_models.faults.protocol import Faultable
from fpga_models.faults.sets import Faults
from fpga_models.faults.sites import Effect, Site
from fpga_models.memory.rule import RecallRule
from fpga_models.network.graph import Network, Output
from fpga_models.protection.clipping import clip_activations
from fpga_models.protection.nodes import Nodes
from fpga_models.protection.protected import Protected, protect
from fpga_models.protection.schemes import Parity, Secded, Tmr
from fpga_models.resources import Cost, cost
from hwfault.campaigns.against import check_against
from hwfault.campaigns.exhaustive import exhaustive
from hwfault.campaigns.experiment import Running, Settings
from hwfault.campaigns.monte_carlo import Sampling, monte_carlo
from hwfault.campaigns.replay import Replay, replay
from hwfault.exporters.model import save
from hwfault.faults.models import BitFlip, FaultModel, Noise, OpenCircuit, SignFlip, StuckAt0, StuckAt1, StuckNode
from hwfault.hardening.search import harden
from hwfault.importers.data import Dataset, load_data
from hwfault.importers.model import load
from hwfault.importers.tables import DataNote
from hwfault.memory import theory as memory_theory
from hwfault.memory.analysis import Study, analyse_memory
from hwfault.memory.learn import grey_patches
from hwfault.memory.model import AssociativeMemory
from hwfault.memory.nonlinear import NonlinearMemory
from hwfault.memory.queries import Queries
from hwfault.memory.recall import Rates, Recall
from hwfault.precision.ranges import Profile, profile
from hwfault.precision.search import Goal, search_formats
from hwfault.precision.sweep import Grid, sweep
from hwfault.reliability.mission import Mission, load_mission
from hwfault.reliability.rates import FailureRates, exposed_sites, failure_rates
from hwfault.reliability.upsets import TrainingUpsets
from hwfault.results.agreement import Agreement
from hwfault.results.analysis import MemoryAnalysis
from hwfault.results.comparison import Comparison
from hwfault.results.exhaustive import ExhaustiveResult
from hwfault.results.hardening import Hardening
from hwfault.results.monte_carlo import MonteCarloResult
from hwfault.results.reader import read_results
from hwfault.results.review import Review
from hwfault.results.search import SearchResult
from hwfault.results.sweep import SweepResult
from hwfault.reviews.conduct import review
from hwfault.rtl.cosim import Cosimulation, cosim
from hwfault.rtl.export import export_rtl
from hwfault.rtl.manifest import Export
from hwfault.statistics.stopping import sample_size
from hwfault.training import theory
from hwfault.training.comparison import Contest, compare_training
from hwfault.training.fit import Fit
from hwfault.training.settings import Training
from hwfault.training.trainer import Trainer, fine_tune, train_mlp

__all__ = [
    "Agreement",
    "AssociativeMemory",
    "BitFlip",
    "Comparison",
    "Contest",
    "Cosimulation",
    "Cost",
    "DataNote",
    "Dataset",
    "Effect",
    "ExhaustiveResult",
    "Export",
    "FailureRates",
    "FaultModel",
    "Faultable",
    "Faults",
    "Fit",
    "Format",
    "Goal",
    "Grid",
    "Hardening",
    "InputError",
    "MemoryAnalysis",
    "Mission",
    "MonteCarloResult",
    "Network",
    "Nodes",
    "Noise",
    "NonlinearMemory",
    "OpenCircuit",
    "Output",
    "Overflow",
    "Parity",
    "Profile",
    "Protected",
    "Queries",
    "Rates",
    "Recall",
    "RecallRule",
    "Replay",
    "Review",
    "Rounding",
    "Running",
    "Sampling",
    "SearchResult",
    "Secded",
    "Settings",
    "SignFlip",
    "Site",
    "StuckAt0",
    "StuckAt1",
    "StuckNode",
    "Study",
    "SweepResult",
    "Tmr",
    "Trainer",
    "Training",
    "TrainingUpsets",
    "analyse_memory",
    "check_against",
    "clip_activations",
    "compare_training",
    "cosim",
    "cost",
    "exhaustive",
    "export_rtl",
    "exposed_sites",
    "failure_rates",
    "fine_tune",
    "grey_patches",
    "harden",
    "load",
    "load_data",
    "load_mission",
    "memory_theory",
    "monte_carlo",
    "profile",
    "protect",
    "read_results",
    "replay",
    "review",
    "sample_size",
    "save",
    "search_formats",
    "sweep",
    "theory",
    "train_mlp",
]
