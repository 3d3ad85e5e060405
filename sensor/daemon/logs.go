package daemon

import (
	"path/filepath"

	"weir/sensor/config"
	"weir/sensor/output"
)

const (
	eventsName, healthName = "eve.json", "health.json"
	healthBuffer           = 4 << 20
)

func (d *Daemon) openLogs() error {
	events, err := d.destination()
	if err != nil {
		return err
	}
	health, err := output.File(filepath.Join(d.Config.LogDir, healthName))
	if err != nil {
		events.Close()
		return err
	}
	d.events, d.health = output.NewLog(events, int(d.Config.Output.Buffer), d.warn), output.NewLog(health, healthBuffer, d.warn)
	return nil
}

func (d *Daemon) destination() (output.Destination, error) {
	switch c := d.Config.Output; c.To {
	case config.ToStdout:
		return output.Writer("standard output", d.Stdout), nil
	case config.ToUnixStream:
		return output.UnixStream(c.Socket), nil
	case config.ToUnixDgram:
		return output.UnixDatagrams(c.Socket), nil
	case config.ToSyslog:
		return output.Syslog(c.Socket), nil
	}
	return output.File(filepath.Join(d.Config.LogDir, eventsName))
}

func (d *Daemon) reopenLogs() {
	d.events.Reopen()
	d.health.Reopen()
}

func (d *Daemon) closeLogs() {
	d.events.Close()
	d.health.Close()
}
