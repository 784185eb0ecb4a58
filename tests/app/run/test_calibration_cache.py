import os
import subprocess
import sys

JOB = """
import sys, time
from y4s.run.calibration_cache import calibrated

def make():
    print("made")
    time.sleep(0.5)
    return {"w": 0.25}

print(calibrated("a test", {"detector": sys.argv[1]}, make)["w"])
"""


def test_parallel_jobs_calibrate_once_and_a_damaged_result_is_made_again(tmp_path):
    def times_made(*detectors):
        environment = os.environ | {"Y4S_CACHE": str(tmp_path)}
        jobs = [
            subprocess.Popen(
                [sys.executable, "-c", JOB, name], env=environment, stdout=subprocess.PIPE, text=True
            )
            for name in detectors
        ]
        printed = "".join(job.communicate()[0] for job in jobs)
        assert printed.count("0.25") == len(jobs)
        return printed.count("made")

    assert times_made("a", "a", "a") == 1
    (stored,) = (path for path in tmp_path.glob("*/calibration-*") if not path.suffix)
    assert times_made("a", "b") == 1
    stored.write_bytes(stored.read_bytes().replace(b"0.25", b"0.35"))
    assert times_made("a") == 1
