// The clock of hwfault_testbench under Verilator.
#include "Vhwfault_testbench.h"
#include "verilated.h"

int main(int argc, char** argv) {
    Verilated::commandArgs(argc, argv);
    Vhwfault_testbench testbench;
    for (testbench.clk = 0; !Verilated::gotFinish(); testbench.clk = !testbench.clk) testbench.eval();
    testbench.final();
}
