package enrich

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"weir/detectors/disk"
	"weir/sensor/eve"
	"weir/sensor/follow"
	"weir/sensor/store"
)

const (
	stateFormat = 1
	// maxRecent is how many alerts are remembered, since one request may be in several events.
	maxRecent = 4096
)

// state is what outlasts a run.
type state struct {
	Format   int             `json:"format"`
	Position follow.Position `json:"position"`
	Recent   []uint64        `json:"recent,omitempty"`
	// Pending holds the alerts up to Position that may not be in the log yet, which was then LogSize long.
	Pending []byte `json:"pending,omitempty"`
	LogSize int64  `json:"log_size,omitempty"`
}

// ledger writes alerts and moves the position as one step, wherever the process may be killed.
type ledger struct {
	state
	statePath, logPath string
	lock               *os.File
	// recent holds what is in Recent.
	recent map[uint64]bool
}

func openLedger(folder string, warn func(line string)) (_ *ledger, err error) {
	l := &ledger{recent: map[uint64]bool{}, state: state{Format: stateFormat}, statePath: filepath.Join(folder, "enrich.state"), logPath: filepath.Join(folder, "eve.json")}
	if l.lock, err = store.Claim(l.statePath); errors.Is(err, store.ErrClaimed) {
		return nil, fmt.Errorf("another weir enrich writes to %s", folder)
	} else if err != nil {
		return nil, err
	}
	if err = l.load(warn); err == nil {
		for _, key := range l.Recent {
			l.recent[key] = true
		}
		err = l.catchUp()
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *ledger) close() { l.lock.Close() }

// remember reports whether an alert's key is not among the latest, and adds it to them.
func (l *ledger) remember(key uint64) (isNew bool) {
	if l.recent[key] {
		return false
	}
	for ; len(l.Recent) >= maxRecent; l.Recent = l.Recent[1:] {
		delete(l.recent, l.Recent[0])
	}
	l.Recent, l.recent[key] = append(l.Recent, key), true
	return true
}

func (l *ledger) load(warn func(line string)) error {
	text, err := os.ReadFile(l.statePath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	l.state = state{}
	if err = json.Unmarshal(text, &l.state); l.Format > stateFormat {
		return fmt.Errorf("%s is of format %d, which needs a newer weir", l.statePath, l.Format)
	} else if err != nil || l.Format != stateFormat || l.Position.Offset < 0 {
		l.state = state{Format: stateFormat}
		warn(fmt.Sprintf("%s is damaged: it is now %[1]s.unreadable, and Suricata's present log is judged again, so alerts may repeat", l.statePath))
		return os.Rename(l.statePath, l.statePath+".unreadable")
	}
	return nil
}

// catchUp writes those of the pending alerts that the last run did not.
func (l *ledger) catchUp() error {
	written := make([]byte, len(l.Pending)+1)
	if log, err := os.Open(l.logPath); err == nil {
		_, err = log.ReadAt(written, l.LogSize)
		if log.Close(); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	// Opening the log supplies a line's end, and a short read leaves zeros.
	present := map[string]bool{}
	for line := range bytes.Lines(written) {
		present[string(bytes.Trim(line, "\n\x00"))] = true
	}
	var missing []byte
	for line := range bytes.Lines(l.Pending) {
		if !present[string(bytes.TrimSpace(line))] {
			missing = append(missing, line...)
		}
	}
	return l.finish(missing)
}

// commit records that all up to a position is judged, and gave these alerts.
func (l *ledger) commit(to follow.Position, alerts []byte) error {
	if l.Position = to; len(alerts) == 0 {
		return l.save()
	}
	if info, err := os.Stat(l.logPath); err == nil {
		l.LogSize = info.Size()
	}
	l.Pending = alerts
	if err := l.save(); err != nil {
		return err
	}
	return l.finish(alerts)
}

func (l *ledger) finish(alerts []byte) error {
	if err := appendLines(l.logPath, alerts); err != nil {
		return err
	}
	l.Pending, l.LogSize = nil, 0
	return l.save()
}

func (l *ledger) save() error {
	text, _ := json.Marshal(l.state) // plain types
	return disk.WriteFile(l.statePath, text, 0o640)
}

// appendLines opens the log each time, so that it may be rotated without a signal.
func appendLines(path string, lines []byte) error {
	log, err := eve.OpenLog(path)
	if err != nil {
		return err
	}
	log.Append(lines)
	return errors.Join(log.Sync(), log.Close())
}
