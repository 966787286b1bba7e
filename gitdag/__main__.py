"""`python -m gitdag` is `git cdg`."""

import sys

from gitdag.cli.main import main

sys.exit(main())
