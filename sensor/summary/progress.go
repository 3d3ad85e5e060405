package summary

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"weir/reassembly/subject"
	"weir/sensor/pipeline"
)

const clearLine = "\r\x1b[K"

// Console writes warnings, and keeps them clear of the progress line. It is safe for concurrent use.
type Console struct {
	Out io.Writer

	mutex   sync.Mutex
	showing bool
}

// Warn prints a line.
func (c *Console) Warn(line string) {
	c.replaceProgress("weir: "+subject.Printable(line)+"\n", false)
}

func (c *Console) replaceProgress(text string, isProgress bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.showing {
		text = clearLine + text
	}
	c.showing = isProgress
	fmt.Fprint(c.Out, text)
}

// ShowProgress redraws a line on a terminal until stop is called. total is the size of
// the captures, or 0 if it is not known.
func (c *Console) ShowProgress(progress *pipeline.Progress, total int64) (stop func()) {
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		ticker := time.NewTicker(200 * time.Millisecond)
		defer ticker.Stop()
		for start := time.Now(); ; {
			select {
			case <-done:
				c.replaceProgress("", false)
				return
			case <-ticker.C:
				c.replaceProgress(progressLine(progress, total, time.Since(start)), true)
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}

func progressLine(progress *pipeline.Progress, total int64, elapsed time.Duration) string {
	read := progress.Bytes.Load()
	line := fmt.Sprintf("%s at %s/s, %s, %s", humanize.Bytes(uint64(read)), humanize.Bytes(uint64(float64(read)/elapsed.Seconds())),
		count(uint64(progress.Packets.Load()), "packet"), count(uint64(progress.Alerts.Load()), "alert"))
	if total > 0 {
		return fmt.Sprintf("%d%%  %s", min(read*100/total, 100), line)
	}
	return line
}
