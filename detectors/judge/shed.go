package judge

import "weir/detectors/plugin"

// Shedding says how much work a sensor that is behind leaves undone. Each level includes those before it.
type Shedding int

// The levels, with the dearest work first.
const (
	ShedNothing Shedding = iota
	ShedReviews
	ShedFiles
	ShedAll
)

// The problems of subjects that lost work to shedding. These names are logged and never change.
const (
	ReviewShed   = "shed.review"
	FileShed     = "shed.file"
	DetectorShed = "shed.detectors"
)

// spares returns the problem of a detector's subjects if it is not to be asked at all.
func (s Shedding) spares(d *plugin.Description) string {
	switch {
	case s >= ShedAll:
		return DetectorShed
	case s >= ShedReviews && d.Reviews != "":
		return ReviewShed
	}
	return ""
}
