package console

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/segmentio/encoding/json"

	"weir/sensor/console/index"
)

// A report lists every alert. To stay quick to open, it has the pages of only so many alerts and hosts.
const (
	maxAlertPages = 10_000
	maxAlertBytes = 48 << 20
	maxHostPages  = 1_000
	maxHostBytes  = 24 << 20
)

// partSize is how much of the table is packed as one, so that all cores can pack and unpack it.
const partSize = 8 << 20

type reportView struct {
	Written time.Time `json:"written"`
	Commands
	AlertPages int `json:"alert_pages"`
}

// Commands are what a report shows in the place of buttons that write. Each is followed by an ID.
type Commands struct {
	Mark   string `json:"mark"`
	Remove string `json:"remove"`
}

// shelf is pages by name, to be unpacked together.
type shelf map[string]json.RawMessage

func (s shelf) put(name string, page any) (size int) {
	s[name], _ = json.Marshal(page) // plain types, and lines that have been parsed
	return len(s[name])
}

// WriteReport writes the logs as one page that needs nothing else. It returns the number of
// alerts that have a page of their own.
func (l *Logs) WriteReport(out io.Writer, commands Commands) (alertPages int, err error) {
	var parts parts
	for table := l.Index.Table(index.Cursor{}); len(table) > 0; table = table[min(len(table), partSize):] {
		parts.add("table", table[:min(len(table), partSize)])
	}

	hosts, size := shelf{}, 0
	l.Index.Hosts(l.Index.Notable(maxHostPages), func(address string, host *index.Host) bool {
		size += hosts.put(address, host)
		return size < maxHostBytes
	})
	parts.addJSON("hosts", hosts)
	parts.addJSON("statuses", l.Index.Statuses())

	shelves, size := map[string]shelf{}, 0
	l.Index.Samples(maxAlertPages, func(a *index.Alert) bool {
		name := "alerts-" + a.ID[:1]
		if shelves[name] == nil {
			shelves[name] = shelf{}
		}
		alertPages++
		size += shelves[name].put(a.ID, l.alert(a))
		return size < maxAlertBytes
	})
	for name, alerts := range shelves {
		parts.addJSON(name, alerts)
	}

	set := l.Suppressions.Current()
	state := l.state(set)
	state.Dismissed, state.Report = l.Index.Dismissed(set), &reportView{time.Now(), commands, alertPages}
	parts.addJSON("state", state)

	p, buffered := newPage("'none'"), bufio.NewWriter(out)
	_, _ = buffered.Write(p.start) // Flush has the error
	parts.writeTo(buffered)
	_, _ = buffered.Write(p.end)
	return alertPages, errors.Join(parts.err, buffered.Flush())
}

// parts packs a report's data as gzip in base64, in which nothing from traffic can end an element.
type parts struct {
	packing sync.WaitGroup
	all     []*part
	err     error
}

type part struct {
	name   string
	packed []byte
}

func (p *part) Write(data []byte) (int, error) {
	p.packed = append(p.packed, data...)
	return len(data), nil
}

func (p *parts) add(name string, data []byte) {
	next := &part{name: name}
	p.all = append(p.all, next)
	p.packing.Go(func() {
		packer, _ := gzip.NewWriterLevel(next, gzip.BestSpeed)
		_, _ = packer.Write(data) // to memory
		packer.Close()
	})
}

func (p *parts) addJSON(name string, value any) {
	text, err := json.Marshal(value)
	p.err = errors.Join(p.err, err)
	p.add(name, text)
}

func (p *parts) writeTo(out *bufio.Writer) {
	p.packing.Wait()
	for _, part := range p.all {
		fmt.Fprintf(out, "<script type=\"text/plain\" data-part=\"%s\">%s</script>\n", part.name, base64.StdEncoding.EncodeToString(part.packed))
	}
}
