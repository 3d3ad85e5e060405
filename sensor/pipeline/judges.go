package pipeline

import (
	"context"
	"sync"

	"weir/sensor/config"
	"weir/sensor/inspect"
	"weir/sensor/match"
)

// Judges is all that decides on alerts. A reload replaces it as a whole.
type Judges struct {
	Inspector *inspect.Inspector
	// Rules is nil if there are none.
	Rules *match.Rules

	gate *match.Gate
	// users counts the workers and the rounds that still need it.
	users sync.WaitGroup
}

// OpenJudges loads the lists and rules, and starts the detectors. warn gets lines for the user,
// possibly from several goroutines at once.
func OpenJudges(ctx context.Context, c *config.Config, warn func(line string)) (_ *Judges, err error) {
	j := &Judges{}
	loaded := make(chan error)
	go func() {
		var err error
		if j.Rules, err = match.Load(&c.Rules, c.HomeNet, warn); err == nil {
			j.gate, err = match.NewGate(&c.Rules, c.HomeNet, j.Rules)
		}
		loaded <- err
	}()
	j.Inspector, err = inspect.Open(ctx, c, warn)
	if rulesErr := <-loaded; err == nil && rulesErr != nil {
		err = rulesErr
		j.Close()
	}
	if err != nil {
		return nil, err
	}
	if j.Rules.CheckDetectors(j.Inspector.Models(), j.Inspector.Classes(), warn); j.Rules.ReadsScores() {
		j.Inspector.KeepDoubts()
	}
	return j, nil
}

// Close stops the detectors.
func (j *Judges) Close() error { return j.Inspector.Close() }
