package work

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"weir/detectors/codebert"
	"weir/detectors/files"
	"weir/detectors/host"
	"weir/detectors/judge"
	"weir/detectors/payload"
	"weir/detectors/plugin"
	"weir/sensor/config"
	"weir/sensor/fleet/link"
)

const (
	// Workers that have failed a call are left alone for this many times as long as it took, and shortestRest at least.
	restPerWait  = 4
	shortestRest = 10 * time.Second
	// bytesPerSecond is what a gigabit link carries. A file that could not cross one in time stays.
	bytesPerSecond = 100 << 20
)

// Seat puts a delegate in the place of each detector whose work can travel.
func (c *Client) Seat(local []judge.Detector, settings *config.Detectors) (seated []judge.Detector) {
	named := func(name string) int {
		return slices.IndexFunc(local, func(d judge.Detector) bool { return d.Description().Name == name })
	}
	forest := named(payload.Name)
	// A sensor without ONNX Runtime can still use the workers' transformer.
	if forest >= 0 && settings.CodeBERT.Enabled && named(codebert.Name) < 0 {
		local = append(slices.Clip(local), absent{description: &plugin.Description{Name: codebert.Name, Model: "none", Threats: payload.Threats(), Reviews: payload.Name}})
	}
	for _, detector := range local {
		if own := detector.Description(); travels(own) {
			d := &delegate{Detector: detector, client: c}
			if own.Name == codebert.Name && settings.CodeBERT.Bundle == "" && forest >= 0 {
				d.reviewed = local[forest]
			}
			detector = d
		}
		seated = append(seated, detector)
	}
	for _, offer := range c.Offers() {
		if name := offer.Description.Name; named(name) < 0 {
			c.warnOnce(fmt.Sprintf("workers run the detector %s, but get no work for it, since this sensor does not", name))
		}
	}
	return seated
}

// absent is a reviewer that lets every finding stand. It gets no files to unpack.
type absent struct {
	judge.Detector
	description *plugin.Description
}

func (a absent) Description() *plugin.Description { return a.description }

func (absent) Judge(context.Context, *plugin.Batch, []*os.File) host.Result { return host.Result{} }

// delegate stands in the place of a local detector, which still unpacks: members need the sensor's hash lists.
type delegate struct {
	judge.Detector
	client *Client
	// reviewed is set if the workers may use any model that was calibrated with this detector's.
	reviewed judge.Detector

	calls     atomic.Int64
	restUntil atomic.Pointer[time.Time]
}

func (d *delegate) Judge(ctx context.Context, batch *plugin.Batch, spooled []*os.File) host.Result {
	own := d.Description()
	if own.Reviews != "" && len(batch.Files)+len(batch.Requests)+len(batch.Hosts) == 0 {
		if result, ok := d.review(ctx, own, batch); ok {
			d.client.workerValues.Add(uint64(len(batch.Values)))
			return result
		}
		d.client.localValues.Add(uint64(len(batch.Values)))
	}
	if len(batch.Files) == 0 {
		return d.Detector.Judge(ctx, batch, spooled)
	}
	var result host.Result
	rest := host.Remainder(batch, spooled, d.sendFiles(ctx, own, batch, spooled, &result))
	rest.Add(d.Detector.Judge(ctx, rest.Batch, rest.Spooled), &result)
	return result
}

// review has workers judge all of a batch's values, or none: theirs may be another model.
func (d *delegate) review(ctx context.Context, own *plugin.Description, batch *plugin.Batch) (result host.Result, ok bool) {
	offer, offered := d.choose(own)
	if !offered {
		return result, false
	}
	var parts []host.Part
	for first := 0; first < len(batch.Values); first += valuesPerJob {
		parts = append(parts, host.Select(batch, nil, plugin.Subject_SUBJECT_VALUE, first, min(first+valuesPerJob, len(batch.Values))))
	}
	result.By = offer.Description
	left := len(parts)
	d.send(ctx, d.client.limits.Values, offer, parts, &result, func(_ reply, admitted bool) bool {
		if admitted {
			left--
		}
		return admitted
	})
	return result, left == 0
}

// sendFiles adds the verdicts that the fleet has or makes to result, and reports which files they are on.
func (d *delegate) sendFiles(ctx context.Context, own *plugin.Description, batch *plugin.Batch, spooled []*os.File, result *host.Result) (done []bool) {
	c := d.client
	var parts []host.Part
	var indexes []int
	var local uint64
	for i, file := range batch.Files {
		if own.Name == files.Name && files.OnlyOpens(file) {
			continue
		}
		if local++; float64(file.Size) <= min(maxFile, c.limits.Files.Seconds()*bytesPerSecond) {
			parts, indexes = append(parts, host.Select(batch, spooled, plugin.Subject_SUBJECT_FILE, i, i+1)), append(indexes, i)
		}
	}
	// Without an offer there may still be verdicts.
	offer, _ := d.choose(own)
	done = make([]bool, len(batch.Files))
	d.send(ctx, c.limits.Files, offer, parts, result, func(r reply, admitted bool) bool {
		if done[indexes[r.index]] = admitted; admitted {
			if local--; r.shared {
				c.sharedFiles.Add(1)
			} else {
				c.workerFiles.Add(1)
			}
		}
		return true
	})
	c.localFiles.Add(local)
	return done
}

// choose returns the workers' detector that may stand in for this one, or else this one.
func (d *delegate) choose(own *plugin.Description) (chosen Offer, offered bool) {
	chosen = Offer{Description: own, fingerprint: fingerprintOf(own)}
	var unfit *plugin.Description
	for _, offer := range d.client.Offers() {
		switch theirs := offer.Description; {
		case offer.fingerprint == chosen.fingerprint:
			offered = true
		case theirs.Name != own.Name:
		case d.mayUse(own, theirs):
			// Somebody has set that one up, so it goes before the built-in one.
			return offer, true
		default:
			unfit = theirs
		}
	}
	if !offered && unfit != nil {
		d.client.warnOnce(fmt.Sprintf("detector %s runs here alone: the workers' has other models or settings (here %s, there %s)", own.Name, own.Model, unfit.Model))
	}
	return chosen, offered
}

func (d *delegate) mayUse(own, theirs *plugin.Description) bool {
	if d.reviewed == nil || theirs.ReviewsModel != d.reviewed.Description().Model {
		return false
	}
	expected := proto.CloneOf(own)
	expected.Model, expected.ReviewsModel = theirs.Model, theirs.ReviewsModel
	return proto.Equal(expected, theirs)
}

// send makes a job of each part, and adds the answers that keep the contract to result. took hears of
// each reply, and says whether to go on. Nothing is sent if the workers have too much, or have lately failed.
func (d *delegate) send(ctx context.Context, patience time.Duration, offer Offer, parts []host.Part, result *host.Result, took func(r reply, admitted bool) bool) {
	c := d.client
	calls := d.calls.Add(1)
	defer d.calls.Add(-1)
	session, rest := c.link.Session(), d.restUntil.Load()
	if session == nil || rest != nil && time.Now().Before(*rest) || c.limits.Calls > 0 && calls > int64(c.limits.Calls) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var trouble error
	start := time.Now()
	err := c.gather(ctx, session, len(parts), func(i int) *job { return newJob(offer.fingerprint, parts[i]) }, func(r reply) bool {
		if r.err != nil {
			if !errors.Is(r.err, errNoWorker) {
				trouble = r.err
			}
			return took(r, false)
		}
		judgement, err := decodeAnswer(r.answer)
		if err == nil && judgement != nil {
			err = parts[r.index].Admit(judgement, offer.Description, result)
		}
		if err != nil {
			trouble = fmt.Errorf("an answer was refused: %w", err)
		}
		return took(r, err == nil && judgement != nil)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		trouble = fmt.Errorf("no answer came within %v", patience)
	}
	d.rest(session, rest, max(shortestRest, restPerWait*time.Since(start).Round(time.Second)), trouble)
}

// rest begins one after trouble, unless another call has since the last.
func (d *delegate) rest(session *link.Session, last *time.Time, length time.Duration, trouble error) {
	if trouble != nil && session.Err() == nil && d.restUntil.CompareAndSwap(last, new(time.Now().Add(length))) {
		d.client.warn(fmt.Sprintf("detector %s runs here alone for %v, without the workers: %v", d.Description().Name, length, trouble))
	}
}
