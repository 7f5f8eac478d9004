"""The oracle for programs that only Fluid 1.8 can build. It runs on Python 3.7."""
