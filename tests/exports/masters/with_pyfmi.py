"""replay.c for FMI 2 through PyFMI, given the archive. It runs in PyFMI's own Python."""

import sys

import numpy as np
import pyfmi

fmu = pyfmi.load_fmu(sys.argv[1])
fmu.initialize()
rows = []
for step, (x, y, valid) in enumerate(np.fromfile("in.bin").reshape(-1, 3)):
    fmu.set(["x", "y", "valid"], [x, y, bool(valid)])
    if fmu.do_step(step * 0.04, 0.04):
        sys.exit(1)
    rows.append((fmu.get("label")[0], fmu.get("threshold")[0]))
np.array(rows, float).tofile("out.bin")
