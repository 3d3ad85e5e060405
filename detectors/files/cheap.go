package files

import "weir/detectors/plugin"

// OnlyOpens reports whether a file is one on which the detector runs no model: it only offers its members.
func OnlyOpens(file *plugin.File) bool { return isArchive(file) }
