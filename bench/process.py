"""A program that runs its arguments as a command, and prints the peak memory in kilobytes."""

# A child's peak memory starts from its parent's, so this small process stands in between.
MEASURE = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
