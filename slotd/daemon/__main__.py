import sys

from slotd.daemon.main import main

sys.exit(main())
