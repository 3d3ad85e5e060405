package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
)

// ledger sets what a soak has sent against what weir has logged.
type ledger struct {
	// sent counts frames. It belongs to the sender until that ends.
	sent int

	events map[string]int
	// alerted holds the numbers of the attacks that raised an alert, and inFlows sums the packets of the flow events.
	alerted map[int]bool
	inFlows int
	stats   loggedStats
}

type loggedStats struct {
	Decoder  struct{ Pkts int }
	Bypassed struct{ Pkts int } `json:"flow_bypassed"`
	Capture  struct {
		Drops int `json:"kernel_drops"`
	}
}

func newLedger() *ledger { return &ledger{events: map[string]int{}, alerted: map[int]bool{}} }

// read enters a log, all of whose lines must be whole.
func (l *ledger) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Buffer(nil, 64<<20); lines.Scan(); {
		var event struct {
			Type string `json:"event_type"`
			HTTP struct{ URL string }
			Flow struct {
				ToServer int `json:"pkts_toserver"`
				ToClient int `json:"pkts_toclient"`
			}
			Stats loggedStats
		}
		if err := json.Unmarshal(lines.Bytes(), &event); err != nil {
			return fmt.Errorf("%s has a damaged line: %w", path, err)
		}
		switch l.events[event.Type]++; event.Type {
		case "flow":
			l.inFlows += event.Flow.ToServer + event.Flow.ToClient
		case "stats":
			l.stats = event.Stats
		case "alert":
			var number int
			if _, err := fmt.Sscanf(event.HTTP.URL, attackMark+"%d", &number); err == nil {
				l.alerted[number] = true
			}
		}
	}
	return lines.Err()
}

// balance prints the accounts, and returns an error for each that does not add up.
func (l *ledger) balance(out io.Writer, traffic *soakTraffic) (err error) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\naccount\tsent\tlogged")
	account := func(name string, sent, logged int) {
		if fmt.Fprintf(table, "%s\t%d\t%d\n", name, sent, logged); sent != logged {
			err = errors.Join(err, fmt.Errorf("%s: %d sent, but %d logged", name, sent, logged))
		}
	}
	read, bypassed, dropped := l.stats.Decoder.Pkts, l.stats.Bypassed.Pkts, l.stats.Capture.Drops
	account(fmt.Sprintf("packets (%d read + %d bypassed + %d dropped)", read, bypassed, dropped), l.sent, read+bypassed+dropped)
	account("packets in flow events", l.sent, l.inFlows)
	for _, kind := range []string{"flow", "http", "tls", "dns"} {
		account(kind+" events", traffic.events[kind], l.events[kind])
	}
	account("attacks with an alert", traffic.attacks, len(l.alerted))
	return errors.Join(err, table.Flush())
}
