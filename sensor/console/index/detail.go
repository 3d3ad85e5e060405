package index

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"

	"weir/rules/suppress"
	"weir/rules/verdict"
)

// An alert's page shows the events of its flow that are nearest to it, unless they are huge.
const (
	maxRelated     = 40
	maxRelatedSize = 16 << 10
)

// ErrNoAlert is returned for an ID that no alert has.
var ErrNoAlert = errors.New("there is no such alert in these logs")

// Alert is an alert's line, and what follows from it.
type Alert struct {
	ID    string          `json:"id"`
	Event json.RawMessage `json:"event"`
	// Related holds other events of its flow, and Unlisted counts the rest of them.
	Related  []json.RawMessage `json:"related"`
	Unlisted int               `json:"unlisted"`
	// Filter is a display filter for Wireshark. It holds only addresses and numbers.
	Filter string `json:"filter"`

	Signature string `json:"-"`
	// Sighting and Findings are what a suppression is made from.
	Sighting suppress.Sighting  `json:"-"`
	Findings []verdict.Evidence `json:"-"`
	// Refusal is set if no suppression can silence it.
	Refusal error `json:"-"`
}

func formatID(id uint64) string { return fmt.Sprintf("%012x", id) }

// Alert returns the alert with an ID.
func (x *Index) Alert(id string) (*Alert, error) {
	number, err := strconv.ParseUint(id, 16, 64)
	x.lock.RLock()
	defer x.lock.RUnlock()
	for i := len(x.table.rows) - 1; i >= 0 && err == nil; i-- {
		if r := &x.table.rows[i]; r.id == number {
			if alert := x.alertOf(r, x.find([]uint64{r.flow})[r.flow]); alert != nil {
				return alert, nil
			}
			return nil, errors.New("the log that held this alert has been truncated")
		}
	}
	return nil, ErrNoAlert
}

// Samples visits up to limit alerts, until visit returns false: the latest of each group of a
// signature between two hosts, then the one before it, and so on. Rare signatures go first.
func (x *Index) Samples(limit int, visit func(*Alert) bool) {
	x.lock.RLock()
	defer x.lock.RUnlock()
	t := &x.table
	// A row's turn is its rank in its group, and then its rank among those of its kind with that rank.
	inGroup, inRound := make([]uint32, len(t.groups.values)), map[[2]uint32]uint32{}
	type turn struct{ round, rank, row uint32 }
	var turns []turn
	for i := len(t.rows) - 1; i >= 0; i-- {
		r := &t.rows[i]
		round := inGroup[r.group]
		inGroup[r.group]++
		if rank := inRound[[2]uint32{r.kind, round}]; int(round) < limit && int(rank) < limit {
			turns, inRound[[2]uint32{r.kind, round}] = append(turns, turn{round, rank, uint32(i)}), rank+1
		}
	}
	slices.SortFunc(turns, func(a, b turn) int {
		return cmp.Or(cmp.Compare(a.round, b.round), cmp.Compare(a.rank, b.rank), cmp.Compare(b.row, a.row))
	})
	turns = turns[:min(len(turns), limit)]
	flows := make([]uint64, len(turns))
	for i, turn := range turns {
		flows[i] = t.rows[turn.row].flow
	}
	lines := x.find(flows)
	for i, turn := range turns {
		if alert := x.alertOf(&t.rows[turn.row], lines[flows[i]]); alert != nil && !visit(alert) {
			return
		}
	}
}

func (x *Index) alertOf(r *row, flow []location) *Alert {
	own := location{x.pages[r.page-x.firstPage], r.place}
	line := own.page.line(r.place)
	var e event
	if idOf(line) != r.id || e.read(line) != nil {
		return nil
	}
	var whole struct {
		Alert struct {
			Context struct{ Findings []verdict.Evidence }
		}
	}
	_ = json.Unmarshal(line, &whole) // another sensor's context may be anything
	alert := &Alert{
		ID: formatID(r.id), Event: line, Related: []json.RawMessage{}, Filter: e.wiresharkFilter(),
		Signature: e.Alert.Signature, Sighting: e.sighting(), Findings: whole.Alert.Context.Findings, Refusal: e.refusal(),
	}
	start := max(0, min(slices.Index(flow, own)-maxRelated/2, len(flow)-maxRelated-1))
	for _, at := range flow[start:min(len(flow), start+maxRelated+1)] {
		if at == own || at.length > maxRelatedSize {
			continue
		}
		var other event
		if line := at.page.line(at.place); other.read(line) == nil && other.FlowID == r.flow {
			alert.Related = append(alert.Related, line)
		}
	}
	alert.Unlisted = max(0, len(flow)-1-len(alert.Related))
	return alert
}

func (e *event) refusal() error {
	switch basis := e.Alert.Metadata.Basis; {
	case len(basis) == 0:
		return errors.New("this alert is not weir's; silence it in the sensor that raised it")
	case e.Alert.Action == "blocked" && slices.Equal(basis, []string{verdict.BasisSignature}):
		return errors.New("a rule that drops or rejects is never suppressed; change the rule")
	case len(e.Files) > 0 && e.Files[0].SHA256 == "":
		return errors.New("the file's SHA-256 was not logged, so no suppression could tell it from other files; use an allow list")
	}
	return nil
}

func (e *event) wiresharkFilter() string {
	var terms []string
	for _, text := range []string{e.Source, e.Destination} {
		if address := addressOf(text); address.Is4() {
			terms = append(terms, "ip.addr == "+address.String())
		} else if address.Is6() {
			terms = append(terms, "ipv6.addr == "+address.String())
		}
	}
	for _, port := range []uint16{e.SourcePort, e.DestinationPort} {
		if protocol := strings.ToLower(e.Protocol); port != 0 && (protocol == "tcp" || protocol == "udp" || protocol == "sctp") {
			terms = append(terms, fmt.Sprintf("%s.port == %d", protocol, port))
		}
	}
	return strings.Join(terms, " && ")
}

// Statuses returns the latest status of each host whose behaviour is watched.
func (x *Index) Statuses() map[string]string {
	x.lock.RLock()
	defer x.lock.RUnlock()
	return maps.Clone(x.statuses)
}
