package summary

import (
	"weir/detectors/fields"
	"weir/detectors/host"
	"weir/reassembly/oddity"
)

func init() { learn(detectorMeanings) }

var detectorMeanings = map[oddity.Name]meaning{
	fields.LimitDepth: lost("requests with a value nested or escaped too deeply"),

	host.Crashed:     lost("subjects that made a detector crash"),
	host.Timeout:     lost("subjects that made a detector hang"),
	host.Errored:     lost("subjects that a detector answered with an error"),
	host.BadFinding:  lost("subjects on which a detector broke its contract"),
	host.Unavailable: lost("subjects that came while a detector was down"),
	host.Cancelled:   lost("subjects whose verdict was not awaited"),
}
