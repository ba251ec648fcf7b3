import subprocess
import sys

# Analyses with a little more address space than the process already has, and then goes on without the cap.
CAPPED = """
import resource, sys, npuprof
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (int(sys.argv[2]) << 20), -1))
try:
    npuprof.analyse(sys.argv[1], 1, force=True)
except MemoryError as error:
    print(error)
resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
print(len(npuprof.open(sys.argv[1]).kernels))
"""


def test_want_of_memory_raises_memory_error_and_the_process_lives_on(tmp_path):
    demo = [sys.executable, "-m", "npuprof", "demo", tmp_path, "--torch", "--kernels=5000"]
    subprocess.run(demo, check=True, capture_output=True)
    # Too little to begin, and too little for the large arrays.
    for megabytes in ["4", "22"]:
        capped = [sys.executable, "-c", CAPPED, tmp_path, megabytes]
        done = subprocess.run(capped, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        assert done.stdout.startswith("out of memory")
        assert done.stdout.endswith("\n5000\n")
