package inspect

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"weir/detectors/arena"
	"weir/detectors/behaviour"
	"weir/detectors/codebert"
	"weir/detectors/ember"
	"weir/detectors/family"
	"weir/detectors/files"
	"weir/detectors/header"
	"weir/detectors/host"
	"weir/detectors/opcode"
	"weir/detectors/payload"
	"weir/detectors/pdf"
	"weir/detectors/plugin"
	"weir/sensor/config"
)

// The SIDs of weir's own alerts.
const firstOwnSID, lastOwnSID = 1990000, 1990999

// candidate is a detector to be started.
type candidate struct {
	name    string
	spec    host.Spec
	builtIn bool
	// optional is set if the sensor is sound without it, and the user did not set it up.
	optional bool

	running *host.Detector
	err     error
}

func candidates(c *config.Detectors) ([]*candidate, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var list []*candidate
	builtIn := func(name string, optional bool, flags ...string) {
		command := append([]string{self, "detector", name, "--memory", strconv.FormatInt(int64(c.Memory), 10)}, flags...)
		list = append(list, &candidate{name: name, spec: host.Spec{Command: command, ChangesUser: true}, builtIn: true, optional: optional})
	}
	if c.Payload.Enabled {
		builtIn(payload.Name, false, "--bundle", c.Payload.Bundle)
		if t := c.CodeBERT; t.Enabled {
			builtIn(codebert.Name, t == config.Default().Detectors.CodeBERT, "--bundle", t.Bundle, "--runtime", t.Runtime, "--device", t.Device)
			// On a GPU it does not confine itself, so it must get nothing to do that with.
			list[len(list)-1].spec.ChangesUser = t.Device != "cuda"
		}
	}
	if options := fileOptions(c.Files); c.Files.Enabled {
		var flags []string
		for _, name := range slices.Sorted(maps.Keys(options.Bundles)) {
			flags = append(flags, "--model="+name+"="+options.Bundles[name])
		}
		builtIn(files.Name, false, append(flags, "--open="+strings.Join(options.Open, ","))...)
		list[len(list)-1].spec.Deferred = files.Foresee(options)
	}
	if c.Behaviour.Enabled {
		builtIn(behaviour.Name, false, "--learn", c.Behaviour.Learn.String())
		list[len(list)-1].spec.Deferred = behaviour.Description()
	}
	for _, p := range c.Plugins {
		list = append(list, &candidate{name: p.Command[0], spec: host.Spec{Command: p.Command, Env: p.Env}})
	}
	return list, nil
}

func fileOptions(c config.FileModels) files.Options {
	if c.Ember.Bundle == "" {
		c.Ember.Bundle = config.PulledEmber()
		c.Ember.Enabled = c.Ember.Enabled && ember.Installed(c.Ember.Bundle)
	}
	options := files.Options{Bundles: map[string]string{}, Open: c.Open}
	for name, model := range map[string]config.Model{header.Name: c.Header, opcode.Name: c.Opcode, family.Name: c.Family, pdf.Name: c.PDF, ember.Name: c.Ember} {
		if model.Enabled {
			options.Bundles[name] = model.Bundle
		}
	}
	return options
}

// startDetectors returns those that run, also beside an error.
func startDetectors(ctx context.Context, c *config.Detectors, shared *arena.Arena, warn func(string)) (running []*host.Detector, err error) {
	list, err := candidates(c)
	var starts sync.WaitGroup
	for _, d := range list {
		d.spec.Deadline, d.spec.Log = c.Deadline, func(line string) { warn("detector " + d.name + ": " + line) }
		if d.builtIn && d.name == files.Name {
			d.spec.Arena = shared
		}
		starts.Go(func() { d.running, d.err = host.Start(ctx, d.spec) })
	}
	starts.Wait()
	for _, d := range list {
		if d.err == nil {
			if d.err = d.fitsWith(list); d.err != nil {
				d.running.Close()
			}
		}
		switch {
		case d.err == nil:
			running = append(running, d.running)
		case err != nil:
		case d.optional:
			warn(fmt.Sprintf("the forest runs alone, at its own threshold: detector %s: %v", d.name, d.err))
		default:
			err = fmt.Errorf("detector %s: %w", d.name, d.err)
		}
	}
	return running, err
}

// fitsWith checks a detector's SIDs, and that a reviewer was made for the model that it would review.
func (d *candidate) fitsWith(others []*candidate) error {
	own := d.running.Description()
	for _, threat := range own.Threats {
		if !d.builtIn && own.Reviews == "" && firstOwnSID <= threat.Sid && threat.Sid <= lastOwnSID {
			return fmt.Errorf("SID %d is in weir's own range, %d to %d", threat.Sid, firstOwnSID, lastOwnSID)
		}
	}
	for _, other := range others {
		if other == d || other.running == nil {
			continue
		}
		theirs := other.running.Description()
		if own.Reviews == theirs.Name && own.ReviewsModel != "" && own.ReviewsModel != theirs.Model {
			return fmt.Errorf("it was calibrated with model %s of detector %s, not %s", own.ReviewsModel, theirs.Name, theirs.Model)
		}
		for _, threat := range own.Threats {
			clashes := func(t *plugin.Threat) bool { return t.Sid == threat.Sid && t.Signature != threat.Signature }
			if slices.ContainsFunc(theirs.Threats, clashes) {
				return fmt.Errorf("detector %s gives SID %d another signature", theirs.Name, threat.Sid)
			}
		}
	}
	return nil
}

func stopDetectors(detectors []*host.Detector) {
	var stops sync.WaitGroup
	for _, detector := range detectors {
		stops.Go(func() { detector.Close() })
	}
	stops.Wait()
}
