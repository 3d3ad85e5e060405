package daemon

import (
	"context"
	"os"
	"syscall"

	"weir/sensor/fleet"
)

// joinFleet has whatever is published from now on cause a reload, as the signal does.
func (d *Daemon) joinFleet(ctx context.Context, reloads chan<- os.Signal) (err error) {
	mode := fleet.Live
	if d.Inline {
		mode = fleet.Inline
	}
	d.fleet, err = fleet.Join(ctx, d.Config, mode, func() {
		select {
		case reloads <- syscall.SIGUSR2:
		default:
		}
	}, d.warn)
	return err
}
