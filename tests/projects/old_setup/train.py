"""No wheel holds this script, so mending it must not show in one."""

import imp

imp.load_source("options", "options.py")
