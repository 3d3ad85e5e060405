package host

import (
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"weir/detectors/plugin"
)

// A call gets one more deadline for each of these.
const (
	subjectsPerDeadline = 2000
	bytesPerDeadline    = 16 << 20
	// unpackedPerDeadline counts the bytes that members may come to.
	unpackedPerDeadline = 128 << 20
)

// work is a batch with the files that hold its large contents.
type work struct {
	batch   *plugin.Batch
	spooled []*os.File
}

// subject is an entry in one of a batch's lists.
type subject struct {
	kind  plugin.Subject
	index uint32
}

func subjectOf(finding *plugin.Finding) subject {
	return subject{finding.GetSubject(), finding.GetIndex()}
}

// listLength returns how many subjects of a kind batch has.
func listLength(batch *plugin.Batch, kind plugin.Subject) int {
	switch kind {
	case plugin.Subject_SUBJECT_VALUE:
		return len(batch.GetValues())
	case plugin.Subject_SUBJECT_REQUEST:
		return len(batch.GetRequests())
	case plugin.Subject_SUBJECT_FILE:
		return len(batch.GetFiles())
	case plugin.Subject_SUBJECT_HOST:
		return len(batch.GetHosts())
	}
	return 0
}

func (w work) count() int {
	return len(w.batch.GetValues()) + len(w.batch.GetRequests()) + len(w.batch.GetFiles()) + len(w.batch.GetHosts())
}

func (w work) subjects() []subject {
	all := make([]subject, 0, w.count())
	for kind := range plugin.Subject(len(plugin.Subject_name)) {
		for index := range uint32(listLength(w.batch, kind)) {
			all = append(all, subject{kind, index})
		}
	}
	return all
}

// spool returns the file that holds the content of Files[index], or nil.
func (w work) spool(index int) *os.File {
	if w.spooled == nil {
		return nil
	}
	return w.spooled[index]
}

// allowance returns how long the detector may take over w alone.
func (w work) allowance(deadline time.Duration) time.Duration {
	size := 0
	for _, value := range w.batch.Values {
		size += len(value)
	}
	for _, request := range w.batch.Requests {
		size += proto.Size(request)
	}
	for i, file := range w.batch.Files {
		size += len(file.GetContent())
		// The size on disk, as a declared one comes from traffic. A nil file has none.
		if info, err := w.spool(i).Stat(); err == nil {
			size += int(info.Size())
		}
	}
	deadlines := 1 + float64(w.count())/subjectsPerDeadline + float64(size)/bytesPerDeadline
	return time.Duration(deadlines * float64(deadline))
}

// part returns the work that holds only the chosen subjects. origin leads from a subject of the
// part back to the same subject in w.
func (w work) part(chosen []subject) (_ work, origin map[subject]subject) {
	batch := new(plugin.Batch)
	var spooled []*os.File
	origin = make(map[subject]subject, len(chosen))
	moved := make(map[subject]uint32, len(chosen))
	for _, s := range chosen {
		index := uint32(listLength(batch, s.kind))
		origin[subject{s.kind, index}], moved[s] = s, index
		switch s.kind {
		case plugin.Subject_SUBJECT_VALUE:
			batch.Values = append(batch.Values, w.batch.Values[s.index])
			if int(s.index) < len(w.batch.Places) {
				batch.Places = append(batch.Places, w.batch.Places[s.index])
			}
		case plugin.Subject_SUBJECT_REQUEST:
			batch.Requests = append(batch.Requests, w.batch.Requests[s.index])
		case plugin.Subject_SUBJECT_FILE:
			batch.Files = append(batch.Files, w.batch.Files[s.index])
			spooled = append(spooled, w.spool(int(s.index)))
		case plugin.Subject_SUBJECT_HOST:
			batch.Hosts = append(batch.Hosts, w.batch.Hosts[s.index])
		}
	}
	for _, finding := range w.batch.Earlier {
		if index, ok := moved[subjectOf(finding)]; ok {
			earlier := proto.CloneOf(finding)
			earlier.Index = index
			batch.Earlier = append(batch.Earlier, earlier)
		}
	}
	return work{batch: batch, spooled: spooled}, origin
}
