package inspect

import (
	"slices"

	"weir/detectors/arena"
	"weir/detectors/files"
	"weir/detectors/host"
	"weir/reassembly/subject"
	"weir/sensor/config"
)

// newArena returns the memory through which files reach the built-in detector. Without one, only speed is lost.
func newArena(c *config.Config) *arena.Arena {
	const most, shareOfBudget = 64 << 20, 8
	if !c.Detectors.Files.Enabled {
		return nil
	}
	shared, _ := arena.New(min(most, int(c.Memory)/shareOfBudget))
	return shared
}

// newLender returns carve.Options.Lend, which is nil unless the built-in detector is the only one to be sent files.
// Files that are only stored, or only matched by rules, stay out of its sight.
func newLender(shared *arena.Arena, detectors []*host.Detector) func(*subject.File) subject.Loan {
	var types []string
	for _, detector := range detectors {
		if d := detector.Description(); shared != nil && d.Name == files.Name {
			types = d.FileTypes
		} else if len(d.FileTypes) > 0 {
			return nil
		}
	}
	return func(file *subject.File) subject.Loan {
		if !file.WantedBy(func(mediaType string) bool { return slices.Contains(types, mediaType) }) {
			return nil
		}
		return shared.Lend()
	}
}
