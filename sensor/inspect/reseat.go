package inspect

import "weir/detectors/judge"

// Reseat lets others answer in the detectors' places, as [judge.Panel.Reseat] does.
func (in *Inspector) Reseat(seat func([]judge.Detector) []judge.Detector) {
	in.panel.Reseat(seat)
	in.lend = nil // they expect large files on disk
}
