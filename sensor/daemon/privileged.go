package daemon

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"weir/sensor/config"
	"weir/sensor/live"
)

// openPrivileged opens all that may need privileges, and then drops them. So whatever a reload
// or a restart of a detector needs later has worked once without. release is never nil.
func (d *Daemon) openPrivileged() (release func(), err error) {
	var closers []func()
	release = func() {
		for _, closer := range slices.Backward(closers) {
			closer()
		}
	}
	account, err := d.findAccount()
	if err != nil {
		return release, err
	}
	c := d.Config
	if c.Live.PIDFile != "" {
		remove, err := writePIDFile(c.Live.PIDFile)
		if err != nil {
			return release, err
		}
		closers = append(closers, remove)
	}
	if d.wire, err = live.Open(d.wireOptions()); err != nil {
		return release, err
	}
	closers = append(closers, d.wire.Close)
	if err := d.listen(); err != nil {
		return release, err
	} else if d.listener != nil {
		closers = append(closers, func() { d.listener.Close() })
	}
	if err := makeFolder(c.LogDir, account); err != nil {
		return release, err
	}
	logs := []string{c.LogDir, filepath.Join(c.LogDir, eventsName), filepath.Join(c.LogDir, healthName), c.Output.Socket}
	keptFor, err := live.DropPrivileges(account, d.inputs(), logs)
	if keptFor != "" {
		d.warn(fmt.Sprintf("keeping CAP_DAC_OVERRIDE, since %s is another user's; with --user, no privilege is kept", keptFor))
	}
	return release, err
}

// findAccount returns the user to become, or nil. If the present user has no data folder, that
// user's takes its place, since the sensor could not even tell that this one is missing.
func (d *Daemon) findAccount() (*live.Account, error) {
	if d.Config.Live.User == "" {
		return nil, nil
	}
	account, err := live.FindAccount(d.Config.Live.User)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Dir(config.Default().Hashes.Database)); !errors.Is(err, os.ErrNotExist) {
		return account, nil
	}
	if err = os.Setenv("XDG_DATA_HOME", filepath.Join(account.Home, ".local", "share")); err == nil {
		d.Config, err = d.Load()
	}
	return account, err
}

func (d *Daemon) wireOptions() live.Options {
	c := d.Config
	return live.Options{
		Interfaces: c.Live.Interfaces, Filter: c.Live.Filter, Promiscuous: c.Live.Promiscuous, Bypass: c.Live.Bypass,
		SplitByVLAN: c.Flows.SplitByVLAN, RingSize: int(c.Live.Ring), Warn: d.warn,
		Inline: d.Inline, FailClosed: d.Inline && c.Inline.FailClosed, StallTimeout: c.Inline.StallTimeout,
	}
}

// inputs lists what is read after the privileges have gone.
func (d *Daemon) inputs() []string {
	self, _ := os.Executable()
	paths := []string{self, d.ConfigPath}
	for _, path := range d.Config.Inputs() {
		paths = append(paths, *path)
	}
	return paths
}

func (d *Daemon) listen() (err error) {
	address := d.Config.Live.Metrics
	if address == config.MetricsOff {
		return nil
	}
	if d.listener, err = net.Listen("tcp", address); err == nil {
		return nil
	}
	if address == config.DefaultMetrics {
		d.warn(fmt.Sprintf("there are no metrics; give --metrics another address than %s: %v", address, errors.Unwrap(err)))
		return nil
	}
	return fmt.Errorf("metrics: %w", err)
}

// makeFolder gives a new folder to account, if there is one.
func makeFolder(path string, account *live.Account) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(path)), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o750); err != nil || account == nil {
		return err
	}
	return os.Lchown(path, account.UID, account.GID)
}

// writePIDFile locks the file, so that one left by a crash is told from one in use.
func writePIDFile(path string) (remove func(), err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o644)
	if err != nil {
		return nil, err
	}
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		err = fmt.Errorf("%s belongs to a sensor that is running", path)
	} else if err = file.Truncate(0); err == nil {
		_, err = fmt.Fprintln(file, os.Getpid())
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return func() {
		// Without privileges it may be impossible to remove, but it must not name another process later.
		_ = file.Truncate(0)
		_ = os.Remove(path)
		file.Close()
	}, nil
}
