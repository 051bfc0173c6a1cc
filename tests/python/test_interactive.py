"""The shell in a real terminal, and a real Jupyter kernel."""

import os
import time

import pexpect
import pytest
from conftest import FIRESTEEL, MASTERS
from jupyter_client.manager import start_new_kernel

CACHE = (
    "import os, time; kept = sc.range(2, numSlices=2).map(lambda _: os.urandom(4)).cache(); "
    "before = kept.collect()"
)
STALL = "kept.foreach(lambda _: print('stal' + 'led') or time.sleep(600))"
CHECK = "print('same', kept.collect() == before)"


@pytest.mark.parametrize("master", MASTERS)
def test_the_shell_completes_remembers_and_survives_ctrl_c(master, tmp_path):
    environment = os.environ | {"HOME": str(tmp_path), "TERM": "xterm", "PYTHON_BASIC_REPL": "1"}
    shell = pexpect.spawn(FIRESTEEL, ["shell", "--master", master], env=environment, timeout=60)
    shell.expect(">>> ")
    shell.sendline("sc.defaultPar\t * 21")
    shell.expect("42")
    shell.sendline(CACHE)
    shell.sendline(STALL)
    shell.expect("stalled")
    shell.sendintr()
    shell.expect("KeyboardInterrupt")
    shell.sendline(CHECK)
    shell.expect("same True")
    shell.expect(">>> ")
    shell.sendeof()
    shell.expect(pexpect.EOF)
    assert shell.wait() == 0
    assert "kept.foreach" in (tmp_path / ".python_history").read_text()


def test_a_notebook_ships_its_classes_sees_prints_and_can_be_interrupted():
    # The kernel captures its children's output unless it believes that it is being tested.
    environment = {
        name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"
    }
    manager, client = start_new_kernel(env=environment)

    def cell(code, interrupt_at=None):
        printed = []

        def note(message):
            printed.append(message["content"].get("text", ""))
            if interrupt_at and interrupt_at in printed[-1] and "".join(printed[:-1]) == "":
                time.sleep(0.2)
                manager.interrupt_kernel()

        reply = client.execute_interactive(code, output_hook=note, timeout=60)["content"]
        return reply.get("ename", "".join(printed))

    try:
        cell("from pyspark import SparkContext\nsc = SparkContext('local[2]')")
        cell("class Point:\n    def __init__(self, x): self.x = x")
        assert cell("print(type(sc.range(1).map(Point).first()) is Point)") == "True\n"
        cell(CACHE)
        assert cell(STALL, interrupt_at="stalled") == "KeyboardInterrupt"
        assert "same True" in cell(CHECK)
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
