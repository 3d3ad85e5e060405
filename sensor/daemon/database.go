package daemon

import (
	"context"
	"os"
	"time"
)

// watchDatabase reloads, until ctx ends, whenever the hash database has been written over in place. before is how it began.
// A large one is mapped, so the sensor would be looking hashes up in the wrong places.
func (d *Daemon) watchDatabase(ctx context.Context, before os.FileInfo, reload func()) {
	path := d.Config.Hashes.Database
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		now, _ := os.Stat(path) // one that is missing is the same as no other
		if os.SameFile(before, now) && (now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime())) {
			d.warn(path + " has been written over, so it is loaded again; install a database with mv, to miss no file meanwhile")
			reload()
		}
		before = now
	}
}
