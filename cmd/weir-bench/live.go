package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"weir/sensor/live/lab"
)

// liveBench measures sensors on networks of its own making.
type liveBench struct {
	weir, suricata, folder string
	// size is how many bytes of traffic are generated. They are sent over and over.
	size int
	// rate, if set, is that of the soak, and where processor time is compared, in bits a second.
	rate float64
	// duration is that of the soak.
	duration time.Duration
	out      io.Writer
}

func (b *liveBench) run(parts string) error {
	if parts == "all" {
		parts = "rates,alerts,inline"
	}
	for name := range strings.SplitSeq(parts, ",") {
		part, known := map[string]struct {
			build   func() (*lab.Network, error)
			measure func(*lab.Network) error
		}{"rates": {lab.Span, b.rates}, "alerts": {lab.Span, b.alertDelay}, "inline": {lab.Inline, b.inlineDelay}, "soak": {lab.Span, b.soak}}[name]
		if !known {
			return fmt.Errorf("-live: %q is not rates, alerts, inline, soak or all", name)
		}
		n, err := part.build()
		if err != nil {
			return err
		}
		err = part.measure(n)
		if n.Close(); err != nil {
			return err
		}
		fmt.Fprintln(b.out)
	}
	return nil
}

func (b *liveBench) logs() string { return filepath.Join(b.folder, "logs") }

func (b *liveBench) launch(n *lab.Network, ready, program string, args ...string) (*lab.Job, error) {
	if err := emptyFolder(b.logs()); err != nil {
		return nil, err
	}
	return n.Sensor.Launch(exec.Command(program, append(args, "-l", b.logs())...), ready)
}

func (b *liveBench) launchWeir(n *lab.Network, settings string, args ...string) (*lab.Job, error) {
	config := filepath.Join(b.folder, "weir.yaml")
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		return nil, err
	}
	return b.launch(n, "weir: ready: ", b.weir, append(args, "-c", config)...)
}

func stop(job *lab.Job) error {
	if status := job.Stop(syscall.SIGTERM); status != 0 {
		return fmt.Errorf("%s ended with status %d: %s", job.Path, status, job.Said())
	}
	return nil
}
