// Package scan judges files and values that did not come from a network.
package scan

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"weir/detectors/disk"
	"weir/detectors/finding"
	"weir/reassembly/carve"
	"weir/reassembly/subject"
	"weir/rules/suppress"
	"weir/rules/verdict"
	"weir/sensor/inspect"
	"weir/sensor/store"
)

const (
	filesPerBatch = 32
	// Larger files reach detectors as they lie on disk.
	maxCopiedSize = 1 << 20
)

// The verdicts.
const (
	Clean  = "clean"
	Found  = "found"
	Failed = "error"
)

// Result is the verdict on a file or a value.
type Result struct {
	Path      string `json:"path,omitempty"`
	MediaType string `json:"type,omitempty"`
	Size      int64  `json:"size"`
	SHA256    string `json:"sha256,omitempty"`
	// Verdict is never Clean for what was not fully inspected.
	Verdict string          `json:"verdict"`
	Alerts  []verdict.Alert `json:"alerts"`
	// Suppressed counts the alerts that were left out as false alarms.
	Suppressed int `json:"suppressed,omitempty"`
	// Scores holds the score of each model that judged a file. For an archive it is the highest among the members.
	Scores map[string]float64 `json:"scores,omitempty"`
	Error  string             `json:"error,omitempty"`
	// Problems holds the stable names of what kept it from being fully inspected.
	Problems []string `json:"not_inspected,omitempty"`
}

func (r *Result) conclude(batch *inspect.Batch, ticket inspect.Ticket, file *subject.File) {
	alerts, problems := batch.Verdict(ticket)
	alerts, r.Suppressed = batch.Suppress(ticket, &suppress.Subject{File: file}, alerts)
	r.Verdict, r.Alerts = Clean, append([]verdict.Alert{}, alerts...)
	if len(problems) > 0 {
		r.Verdict, r.Error, r.Problems = Failed, "not inspected: "+strings.Join(problems, ", "), problems
	}
	if len(alerts) > 0 {
		r.Verdict = Found
	}
}

func highestScores(findings []finding.Finding) map[string]float64 {
	scores := map[string]float64{}
	for _, f := range findings {
		if f.Listing == nil {
			scores[f.Detector] = max(scores[f.Detector], verdict.EvidenceOf(f).Score)
		}
	}
	return scores
}

// Text judges a value as if it were a request's field.
func Text(ctx context.Context, in *inspect.Inspector, text string) *Result {
	batch, result := in.NewBatch(), &Result{Size: int64(len(text))}
	ticket := batch.AddText([]byte(text))
	batch.Judge(ctx)
	result.conclude(batch, ticket, nil)
	return result
}

// job is files that are judged together.
type job struct {
	paths []string
	// failures holds what the walk could not read.
	failures map[int]error
	results  chan []Result
}

// Paths judges files, the regular files under folders, and standard input for "-".
// It calls report for each in order, from the caller's goroutine.
func Paths(ctx context.Context, in *inspect.Inspector, paths []string, workers int, report func(*Result)) {
	jobs, ordered := make(chan *job), make(chan *job, 4*workers)
	var running sync.WaitGroup
	running.Go(func() {
		defer close(ordered)
		defer close(jobs)
		walk(paths, func(j *job) {
			ordered <- j
			jobs <- j
		})
	})
	for range workers {
		running.Go(func() {
			s := newScanner(in)
			for j := range jobs {
				j.results <- s.judge(ctx, j)
			}
		})
	}
	for j := range ordered {
		for _, result := range <-j.results {
			report(&result)
		}
	}
	running.Wait()
}

func walk(paths []string, submit func(*job)) {
	var open *job
	// Batches start small, so that a few large files go to several workers.
	const filesPerStep = 8
	seen := 0
	add := func(path string, err error) {
		if open == nil {
			open = &job{failures: map[int]error{}, results: make(chan []Result, 1)}
		}
		open.failures[len(open.paths)] = err
		open.paths, seen = append(open.paths, path), seen+1
		if len(open.paths) >= min(filesPerBatch, seen/filesPerStep) {
			submit(open)
			open = nil
		}
	}
	for _, root := range paths {
		if root == "-" {
			add(root, nil)
			continue
		}
		for file, err := range disk.Files(root) {
			if err != nil || file.Type.IsRegular() || file.Path == root {
				add(file.Path, err)
			}
		}
	}
	if open != nil {
		submit(open)
	}
}

type scanner struct {
	batch  *inspect.Batch
	wanted func(mediaType string) bool
	// copier keeps the content that detectors want, and hasher never does.
	copier, hasher *carve.Carver
	buffer         []byte
}

func newScanner(in *inspect.Inspector) *scanner {
	options := in.CarveOptions(store.Disk(os.TempDir()))
	s := &scanner{batch: in.NewBatch(), wanted: options.Keep, copier: carve.New(options), buffer: make([]byte, 256<<10)}
	options.Keep = nil
	s.hasher = carve.New(options)
	return s
}

func (s *scanner) judge(ctx context.Context, j *job) []Result {
	defer s.batch.Reset()
	results, files, tickets := make([]Result, len(j.paths)), make([]*subject.File, len(j.paths)), map[int]inspect.Ticket{}
	for i, path := range j.paths {
		var file *subject.File
		err := j.failures[i]
		if err == nil {
			file, err = s.read(path)
		}
		if results[i].Path = subject.Text([]byte(path)); err != nil {
			if pathError, ok := errors.AsType[*fs.PathError](err); ok && pathError.Path == path {
				err = pathError.Err
			}
			results[i].Verdict, results[i].Alerts, results[i].Error = Failed, []verdict.Alert{}, err.Error()
			continue
		}
		defer file.Release()
		results[i].MediaType, results[i].Size, results[i].SHA256 = file.MediaType, file.Size, hex.EncodeToString(file.SHA256[:])
		files[i], tickets[i] = file, s.batch.AddFile(file)
	}
	s.batch.Judge(ctx)
	for i, ticket := range tickets {
		results[i].conclude(s.batch, ticket, files[i])
		results[i].Scores = highestScores(s.batch.Findings(ticket))
	}
	return results
}

func (s *scanner) read(path string) (file *subject.File, err error) {
	input := os.Stdin
	if path != "-" {
		if input, err = os.Open(path); err != nil {
			return nil, err
		}
	}
	carver := s.copier
	if info, err := input.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > maxCopiedSize {
		carver = s.hasher
	}
	writer := carver.Open()
	// Without the wrapper, the file would copy itself with a new buffer each time.
	_, readErr := io.CopyBuffer(writer, struct{ io.Reader }{input}, s.buffer)
	file, spoolErr := writer.Close(path, "")
	if carver == s.hasher && file.WantedBy(s.wanted) {
		file.Spilled = input
	} else {
		input.Close()
	}
	if err := errors.Join(readErr, spoolErr); err != nil {
		file.Release()
		return nil, err
	}
	return file, nil
}
