// Package judge routes subjects to the detectors that want them, in batches, and
// remembers verdicts. A verdict never depends on the batch or on what is remembered.
package judge

import (
	"context"
	"fmt"
	"os"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"weir/detectors/fields"
	"weir/detectors/finding"
	"weir/detectors/host"
	"weir/detectors/plugin"
)

const rememberedAttacks = 8192

// Detector is a running detector, such as a *host.Detector.
type Detector interface {
	Description() *plugin.Description
	Judge(ctx context.Context, batch *plugin.Batch, spooled []*os.File) host.Result
	Unpack(ctx context.Context, file *plugin.File, spooled *os.File, receiver host.Receiver) (fault string)
}

// Panel is the set of detectors. It is safe for concurrent use.
type Panel struct {
	// detectors has the reviewers last.
	detectors                    []Detector
	wantsValues, wantsPlain      bool
	wantsRequests, wantsAllFiles bool
	cacheValues, cacheFiles      bool
	fileTypes                    map[string]bool
	// unopened lists the types of archive that a detector gives up on, and none asks for by name.
	unopened []string
	// clean is nil unless wantsValues.
	clean      *cleanSet
	attacks    *lru.Cache[uint64, []finding.Finding]
	keepDoubts bool
	files      *fileMemory
	intake     Intake
}

// NewPanel checks that the detectors fit together.
func NewPanel(detectors []Detector, intake Intake) (*Panel, error) {
	p := &Panel{cacheValues: true, cacheFiles: true, files: newFileMemory(), intake: intake}
	p.attacks, _ = lru.New[uint64, []finding.Finding](rememberedAttacks)
	var reviewers []Detector
	byName := map[string]*plugin.Description{}
	for _, detector := range detectors {
		d := detector.Description()
		if byName[d.Name] != nil {
			return nil, fmt.Errorf("two detectors are named %s", d.Name)
		}
		if byName[d.Name] = d; d.Reviews != "" {
			reviewers = append(reviewers, detector)
		} else {
			p.detectors = append(p.detectors, detector)
			p.wantsValues = p.wantsValues || d.Values != plugin.Values_VALUES_NONE
			p.wantsPlain = p.wantsPlain || d.Values == plugin.Values_VALUES_ALL
		}
		p.wantsRequests = p.wantsRequests || d.Requests
		p.cacheValues = p.cacheValues && (!d.Stateful || d.Values == plugin.Values_VALUES_NONE && d.Reviews == "")
		p.cacheFiles = p.cacheFiles && (!d.Stateful || len(d.FileTypes) == 0)
	}
	for _, reviewer := range reviewers {
		d := reviewer.Description()
		if reviewed := byName[d.Reviews]; reviewed == nil || reviewed.Reviews != "" {
			return nil, fmt.Errorf("detector %s reviews %s, which is not running or is itself a reviewer", d.Name, d.Reviews)
		}
	}
	p.detectors, p.fileTypes = append(p.detectors, reviewers...), map[string]bool{}
	for _, detector := range p.detectors {
		for _, mediaType := range detector.Description().FileTypes {
			p.fileTypes[mediaType] = true
		}
		p.unopened = append(p.unopened, detector.Description().UnopenedTypes...)
	}
	p.unopened = slices.DeleteFunc(p.unopened, func(mediaType string) bool { return p.fileTypes[mediaType] })
	if p.wantsValues {
		p.clean = newCleanSet()
	}
	p.wantsAllFiles = p.fileTypes["*"]
	return p, nil
}

// KeepDoubts makes outcomes hold all their Doubts, and asks for every score on files.
// It must be called before the first Docket is judged.
func (p *Panel) KeepDoubts() { p.keepDoubts = true }

// WantsValues reports whether any detector reads the fields of requests.
func (p *Panel) WantsValues() bool { return p.wantsValues }

// WantsFile reports whether any detector wants files of a media type.
func (p *Panel) WantsFile(mediaType string) bool {
	return p.wantsAllFiles || p.fileTypes[mediaType]
}

// FileFilter returns WantsFile without the Panel, which open files would otherwise keep in memory after a reload.
func (p *Panel) FileFilter() func(mediaType string) bool {
	return (&Panel{wantsAllFiles: p.wantsAllFiles, fileTypes: p.fileTypes}).WantsFile
}

func wantsFile(d *plugin.Description, mediaType string) bool {
	return slices.ContainsFunc(d.FileTypes, func(wanted string) bool { return wanted == "*" || wanted == mediaType })
}

func (p *Panel) newExtractor(remembering bool) *fields.Extractor {
	if remembering && p.cacheValues && p.wantsValues {
		return fields.New(p.clean, !p.wantsPlain)
	}
	return fields.New(nil, !p.wantsPlain)
}
