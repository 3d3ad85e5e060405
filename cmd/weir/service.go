package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"weir/sensor/config"
	"weir/sensor/service"
)

// read returns the settings before any flag: those of -c, or the installed service's, or the defaults.
func (s *settings) read() (*config.Config, error) {
	installed := service.Installed()
	if installed.Managed() {
		installed.JoinGroup()
	}
	switch {
	case s.path != "":
		return config.Load(s.path)
	case installed.Managed():
		c, err := config.Load(service.ConfigPath)
		if err == nil && s.runs("replay", "scan", "enrich", "behaviour", "live", "inline") {
			c = c.Judging()
		}
		return c, err
	case installed != nil:
		sayLine(s.command.ErrOrStderr(), "weir: this uses your own lists and settings; the service's need sudo")
	}
	return config.Default(), nil
}

// runs reports whether the running command is one of those named, or lies under one.
func (s *settings) runs(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.HasPrefix(s.command.CommandPath()+" ", "weir "+name+" ")
	})
}

// edited returns what the running command may change, if anything, and whether a sensor must reload to see it.
func (s *settings) edited(c *config.Config) (path string, needsReload bool) {
	switch {
	case s.runs("hashes import", "hashes remove", "hashes update"):
		if flag := s.command.Flag("database"); flag.Changed {
			return flag.Value.String(), true
		}
		return c.Hashes.Database, true
	case s.runs("models pull"):
		return emberFolder(&c.Detectors), true
	case s.runs("suppress", "console"):
		return c.Suppressions, false
	case s.runs("worker", "fleet send"):
		return c.LogDir, false
	}
	return "", false
}

// editAsService makes a change to the service's files under its user, and has a running sensor take it up.
func (s *settings) editAsService(c *config.Config) error {
	installed := service.Installed()
	path, needsReload := s.edited(c)
	if path == "" || !installed.Managed() || !installed.Owns(path) {
		return nil
	}
	if needsReload {
		s.reloadIfChanged(path)
	}
	return installed.Become()
}

// reloadIfChanged acts when the command ends, even in an error: one feed may fail while the others are stored.
func (s *settings) reloadIfChanged(path string) {
	before, _ := os.Stat(path)
	cobra.OnFinalize(func() {
		after, err := os.Stat(path)
		changed := err == nil && (!os.SameFile(before, after) || !before.ModTime().Equal(after.ModTime()))
		if changed && service.Reload(service.PIDFile) {
			sayLine(s.command.ErrOrStderr(), "weir: the running sensor is reloading")
		}
	})
}
