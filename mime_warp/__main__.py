import sys

from mime_warp.cli.main import main

sys.exit(main())
