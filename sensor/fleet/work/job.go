// Package work has workers judge files and doubtful values for sensors.
//
// Workers announce their detectors (roster.go). A sensor seats a delegate in the place of each of
// its own (delegate.go), which turns subjects into jobs (job.go), looks for a shared verdict, and
// else queues the job and waits (client.go). A worker takes it and answers (serve.go). Whatever
// gets no good answer in time is judged by the sensor's own detector, so workers can cost only time.
package work

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"

	pool "github.com/libp2p/go-buffer-pool"
	"google.golang.org/protobuf/proto"

	"weir/detectors/host"
	"weir/detectors/plugin"
	"weir/sensor/fleet/link"
)

const (
	// format is the version of jobs and answers. It is part of every fingerprint.
	format = 1

	answerPrefix = "weir.answers."
	// headHeader is the length of a job's head. The rest of its message is a file's content,
	// unless objectHeader names the object that holds that.
	headHeader   = "Weir-Head"
	objectHeader = "Weir-Object"

	// maxFile is the size of the largest file that travels.
	maxFile = 256 << 20
	// valuesPerJob spreads a batch over the workers.
	valuesPerJob = 64
)

// travels reports whether a detector's verdicts are the same wherever it runs.
func travels(d *plugin.Description) bool {
	return !d.Stateful && d.Model != "" && (d.Reviews != "" || len(d.FileTypes) > 0)
}

// fingerprintOf names a detector with its models. Each has a queue of its own.
func fingerprintOf(d *plugin.Description) string {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(d) // its texts have been checked
	return fmt.Sprintf("%s_%.16x", d.Name, sha256.Sum256(append([]byte{format}, encoded...)))
}

// job is one file or some values. It shares no memory with their batch, and so may outlive it.
type job struct {
	fingerprint string
	// key is random for values, whose hash would give a password away.
	key string
	// data is from the pool. Its first head bytes are the batch without a file's content, and the rest is that content.
	data []byte
	head int

	isFile  bool
	spooled *os.File
	size    int64
}

func newJob(fingerprint string, part host.Part) *job {
	j, batch := &job{fingerprint: fingerprint, isFile: len(part.Batch.Files) > 0}, part.Batch
	var content []byte
	if j.isFile {
		file := batch.Files[0]
		content, j.spooled, j.size = file.Content, part.Spooled[0], int64(file.Size)
		batch = &plugin.Batch{Earlier: batch.Earlier, Files: []*plugin.File{file.WithoutContent()}}
	}
	head, _ := proto.MarshalOptions{Deterministic: true}.Marshal(batch) // its texts have been checked
	j.data, j.head = append(append(pool.Get(len(head) + len(content))[:0], head...), content...), len(head)
	if j.key = rand.Text(); j.isFile {
		j.key = fileKey(fingerprint, head)
	}
	return j
}

// fileKey covers all that a verdict depends on: the models, the file's hash, and what the detector is told of it.
func fileKey(fingerprint string, head []byte) string {
	sum := sha256.Sum256(slices.Concat([]byte(fingerprint+"\n"), head))
	return hex.EncodeToString(sum[:])
}

func queueOf(fingerprint string) string { return link.WorkPrefix + fingerprint + "." }

// parseHead returns a job's batch, if it is one that a sensor could have sent under key.
func parseHead(fingerprint, key string, head []byte) (*plugin.Batch, error) {
	var sent plugin.Batch
	if err := proto.Unmarshal(head, &sent); err != nil {
		return nil, err
	}
	batch, kind, count := &plugin.Batch{Values: sent.Values, Places: sent.Places, Earlier: sent.Earlier}, plugin.Subject_SUBJECT_VALUE, len(sent.Values)
	if len(key) == 2*sha256.Size {
		if len(sent.Files) != 1 || key != fileKey(fingerprint, head) || sent.Files[0].Size > maxFile || sent.Files[0].Handle != 0 {
			return nil, errors.New("it is not the file that its subject names")
		}
		batch, kind, count = &plugin.Batch{Files: sent.Files, Earlier: sent.Earlier}, plugin.Subject_SUBJECT_FILE, 1
	}
	stray := slices.ContainsFunc(batch.Earlier, func(f *plugin.Finding) bool { return f.Subject != kind || int(f.Index) >= count })
	if count == 0 || count > valuesPerJob || len(batch.Places) != len(batch.Values) || stray {
		return nil, errors.New("its lists do not fit together")
	}
	return batch, nil
}

// An answer, as it is sent and as it is stored, is the format, one of these, and a Judgement.
const (
	judged = iota
	// declined leaves the job to the sensor.
	declined
)

func declining() []byte { return []byte{format, declined} }

func encodeAnswer(result host.Result) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend([]byte{format, judged}, &plugin.Judgement{Findings: result.Findings, Remarks: result.Remarks})
}

// decodeAnswer returns nil for a job that was declined.
func decodeAnswer(answer []byte) (*plugin.Judgement, error) {
	if len(answer) < 2 || answer[0] != format || answer[1] > declined {
		return nil, errors.New("it is in no known format")
	}
	if answer[1] == declined {
		return nil, nil
	}
	judgement := new(plugin.Judgement)
	return judgement, proto.Unmarshal(answer[2:], judgement)
}
