// Package config defines the sensor's settings and reads them from YAML.
package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"weir/reassembly"
	"weir/rules/hashes"
	"weir/rules/suppress"
)

// Config holds every setting. docs/configuration.md explains them.
type Config struct {
	LogDir string `yaml:"log-dir"`
	// Workers is 0 for one on each core, up to maxDefaultWorkers.
	Workers int      `yaml:"workers"`
	Memory  Size     `yaml:"memory"`
	Events  []string `yaml:"events,flow"`
	HomeNet HomeNet  `yaml:"home-net,flow"`
	// KeyLogs are files of TLS secrets.
	KeyLogs []string `yaml:"keylogs"`
	Flows   Flows    `yaml:"flows"`
	Files   Files    `yaml:"files"`
	Alerts  Alerts   `yaml:"alerts"`
	// Suppressions is the file of the alerts that analysts have marked false.
	Suppressions string    `yaml:"suppressions"`
	Hashes       Hashes    `yaml:"hashes"`
	Detectors    Detectors `yaml:"detectors"`
	Rules        Rules     `yaml:"rules"`
	Live         Live      `yaml:"live"`
	Inline       Inline    `yaml:"inline"`
	Output       Output    `yaml:"output"`
	Fleet        Fleet     `yaml:"fleet"`

	// SharedSuppressions come from the fleet, and apply beside those in the file.
	SharedSuppressions []suppress.Suppression `yaml:"-"`
}

// Flows are the settings of the flow table.
type Flows struct {
	SplitByVLAN bool                `yaml:"split-by-vlan"`
	Timeouts    reassembly.Timeouts `yaml:"timeouts"`
}

// Which files go to the file store.
const (
	StoreNone   = "none"
	StoreAlerts = "alerts"
	StoreAll    = "all"
)

// Files are the settings for carved files.
type Files struct {
	Store string `yaml:"store"`
	MD5   bool   `yaml:"md5"`
	SHA1  bool   `yaml:"sha1"`
}

// Alerts limit the repeats of a model's alert.
type Alerts struct {
	RepeatLimit  int           `yaml:"repeat-limit"`
	RepeatWindow time.Duration `yaml:"repeat-window"`
}

// Hashes say where block and allow lists come from.
type Hashes struct {
	Database string        `yaml:"database"`
	Block    []string      `yaml:"block"`
	Allow    []string      `yaml:"allow"`
	Feeds    []hashes.Feed `yaml:"feeds"`
}

const (
	minMemory  = 16 << 20
	maxWorkers = 256
	// maxDefaultWorkers is more than one reader of captures can keep busy.
	maxDefaultWorkers = 16
)

var eventTypes = []string{"alert", "http", "fileinfo", "flow", "stats", "tls", "dns", "ftp", "ftp_data", "tftp", "smtp", "smb"}

// Default returns the settings that apply where a file says nothing.
func Default() *Config {
	return &Config{
		LogDir:       ".",
		Memory:       1 << 30,
		Events:       slices.Clone(eventTypes),
		Flows:        Flows{Timeouts: reassembly.DefaultTimeouts},
		Files:        Files{Store: StoreNone},
		Alerts:       Alerts{RepeatLimit: 20, RepeatWindow: time.Minute},
		Hashes:       Hashes{Database: filepath.Join(dataFolder(), "hashes.db")},
		Suppressions: filepath.Join(dataFolder(), "suppressions.json"),
		Detectors:    defaultDetectors(),
		HomeNet:      defaultHomeNet(),
		Live:         defaultLive(),
		Inline:       defaultInline(),
		Output:       defaultOutput(),
		Fleet:        defaultFleet(),
	}
}

// Judging returns the defaults with those of c's settings that decide a verdict. A run by hand beside
// the service then finds what the service would, and keeps out of its logs, its state and its fleet.
func (c *Config) Judging() *Config {
	own := Default()
	own.HomeNet, own.Hashes, own.Rules, own.Detectors, own.Suppressions = c.HomeNet, c.Hashes, c.Rules, c.Detectors, c.Suppressions
	own.Detectors.Behaviour.State = ""
	return own
}

// WorkerCount returns how many workers to run.
func (c *Config) WorkerCount() int {
	return cmp.Or(c.Workers, min(runtime.GOMAXPROCS(0), maxDefaultWorkers))
}

// Logs reports whether events of a type are written.
func (c *Config) Logs(eventType string) bool { return slices.Contains(c.Events, eventType) }

// Validate returns the first setting that cannot work. It puts choices in lower case.
func (c *Config) Validate() error {
	var v validator
	v.require(c.LogDir != "", "log-dir", "is empty")
	v.require(c.Suppressions != "", "suppressions", "is empty")
	v.require(0 <= c.Workers && c.Workers <= maxWorkers, "workers", fmt.Sprintf("must be from 1 to %d, or 0 for one on each core", maxWorkers))
	v.require(c.Memory >= minMemory, "memory", "must be at least 16MiB")
	for i := range c.Events {
		v.choose(&c.Events[i], "events", eventTypes...)
	}
	v.require(len(c.Events) > 0, "events", "is empty, so nothing would be written")
	v.choose(&c.Files.Store, "files.store", StoreNone, StoreAlerts, StoreAll)
	v.require(c.Alerts.RepeatLimit >= 0, "alerts.repeat-limit", "must be 0, for no limit, or more")
	const tooShort = "must be at least 1s"
	v.require(c.Alerts.RepeatWindow >= time.Second, "alerts.repeat-window", tooShort)
	v.require(c.Flows.Timeouts.New >= time.Second, "flows.timeouts.new", tooShort)
	v.require(c.Flows.Timeouts.Established >= time.Second, "flows.timeouts.established", tooShort)
	v.require(c.Flows.Timeouts.Closed >= time.Second, "flows.timeouts.closed", tooShort)
	c.Detectors.validate(&v)
	c.HomeNet.validate(&v)
	c.Rules.validate(&v)
	c.Live.validate(&v)
	c.Inline.validate(&v)
	c.Output.validate(&v)
	c.Fleet.validate(&v)
	for _, feed := range c.Hashes.Feeds {
		err := feed.Validate()
		v.require(err == nil, "hashes.feeds", fmt.Sprint(err))
	}
	return v.first
}
