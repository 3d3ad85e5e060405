package main

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"weir/reassembly/synth"
)

// Beside each stress run an SQL injection and a download of a listed file, three times over. Those
// that begin before it or halfway through stop in mid-message until it is over.
const (
	neighbours = 6
	injection  = "GET /item?id=7%27+UNION+SELECT+name,password+FROM+users--+ HTTP/1.1\r\nHost: shop.example\r\n\r\n"
)

var blockedFile = strings.Repeat("This file is on the block list.\n", 200)

func neighbourAddress(n int) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, byte(1 + n)}) }

// writeBlockList returns the path of a list that has the neighbours' file.
func writeBlockList(folder string) (string, error) {
	path := filepath.Join(folder, "listed.sha256")
	return path, os.WriteFile(path, fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte(blockedFile))), 0o600)
}

// write writes the capture, and returns what eve.json must hold.
func (s *stress) write(to io.Writer, units int) (logged string, err error) {
	t := &trouble{out: synth.NewWriter(to), units: uint32(units)}
	before, during := beginNeighbours(t.out, 0), func() {}
	unit := s.begin(t)
	for n := range t.units {
		if n == t.units/2 {
			during = beginNeighbours(t.out, 2)
		}
		unit(n + 1)
	}
	before()
	during()
	beginNeighbours(t.out, 4)()
	return t.logged, t.out.Flush()
}

func beginNeighbours(out *synth.Writer, first int) (finish func()) {
	open := func(n int) talk {
		c := synth.NewConn(0)
		c.Ends[synth.Client] = netip.AddrPortFrom(neighbourAddress(n), 40000)
		out.Add(c.Open()...)
		return talk{c, out}
	}
	const cut = len("GET /item?id=7%27+UNI")
	attack, download := open(first), open(first+1)
	attack.turns(synth.Client, injection[:cut])
	request, response := downloadHeads(0, len(blockedFile))
	download.turns(synth.Client, string(request), string(response)+blockedFile[:len(blockedFile)/2])
	return func() {
		attack.turns(synth.Client, injection[cut:], tinyResponse)
		download.turns(synth.Server, blockedFile[len(blockedFile)/2:])
		attack.hangUp()
		download.hangUp()
	}
}

// outcome is what the logs of a stress say.
type outcome struct {
	// alerted counts the neighbours that raised an alert.
	alerted    int
	logged     bool
	counts     map[string]uint64
	healthSize int
}

func readOutcome(logs, logged string) (o outcome, err error) {
	health, err := os.ReadFile(filepath.Join(logs, "health.json"))
	if err != nil {
		return o, err
	}
	var totals struct{ Counts map[string]uint64 }
	if err := json.Unmarshal(health[bytes.LastIndexByte(bytes.TrimSpace(health), '\n')+1:], &totals); err != nil {
		return o, err
	}
	events, err := os.Open(filepath.Join(logs, "eve.json"))
	if err != nil {
		return o, err
	}
	defer events.Close()
	o.counts, o.healthSize = totals.Counts, len(health)
	var alerts []byte
	lines, wanted := bufio.NewScanner(events), []byte(logged)
	for lines.Buffer(make([]byte, 1<<20), 64<<20); lines.Scan(); {
		if o.logged = o.logged || bytes.Contains(lines.Bytes(), wanted); bytes.Contains(lines.Bytes(), []byte(`"event_type":"alert"`)) {
			alerts = append(alerts, lines.Bytes()...)
		}
	}
	for n := range neighbours {
		if bytes.Contains(alerts, fmt.Appendf(nil, `_ip":"%s"`, neighbourAddress(n))) {
			o.alerted++
		}
	}
	return o, lines.Err()
}

// faults lists how the logs fall short.
func (s *stress) faults(o outcome) (faults []string) {
	const maxHealthSize = 20e6
	for fault, found := range map[string]bool{
		"a neighbour was missed":      o.alerted < neighbours,
		"wrong hash":                  !o.logged,
		s.says + " was not counted":   s.says != "" && o.counts[s.says] == 0,
		"flows were evicted":          s.keepsAll && o.counts["flow.evicted"] > 0,
		"health.json grew past 20 MB": o.healthSize > maxHealthSize,
	} {
		if found {
			faults = append(faults, fault)
		}
	}
	slices.Sort(faults)
	return faults
}
