package config

import (
	"net"
	"strings"
	"time"
)

// Live are the settings that weir live and weir inline share, and the capture filter.
type Live struct {
	Interfaces    []string      `yaml:"interfaces,flow"`
	Filter        string        `yaml:"filter"`
	Promiscuous   bool          `yaml:"promiscuous"`
	Ring          Size          `yaml:"ring"`
	Bypass        bool          `yaml:"bypass"`
	StatsInterval time.Duration `yaml:"stats-interval"`
	// Metrics is the address of the Prometheus endpoint, or MetricsOff.
	Metrics string `yaml:"metrics"`
	User    string `yaml:"user"`
	PIDFile string `yaml:"pid-file"`
}

// The values of Live.Metrics that mean more than an address.
const (
	MetricsOff = "off"
	// DefaultMetrics may be taken by another sensor on the host, which is no error.
	DefaultMetrics = "127.0.0.1:9347"
)

// Inline are the settings for forwarding and blocking.
type Inline struct {
	FailClosed      bool          `yaml:"fail-closed"`
	BlockModels     bool          `yaml:"block-models"`
	VerdictDeadline time.Duration `yaml:"verdict-deadline"`
	StallTimeout    time.Duration `yaml:"stall-timeout"`
}

// Where the events of a live run go.
const (
	ToFile       = "file"
	ToStdout     = "stdout"
	ToUnixStream = "unix-stream"
	ToUnixDgram  = "unix-dgram"
	ToSyslog     = "syslog"
)

// Output says where the events of a live run go.
type Output struct {
	To string `yaml:"to"`
	// Socket is the path of the Unix socket, or of syslog's if that is not the usual one.
	Socket string `yaml:"socket"`
	Buffer Size   `yaml:"buffer"`
}

func defaultLive() Live {
	return Live{Promiscuous: true, Ring: 128 << 20, Bypass: true, StatsInterval: 8 * time.Second, Metrics: DefaultMetrics}
}

func defaultInline() Inline {
	return Inline{VerdictDeadline: time.Second, StallTimeout: 500 * time.Millisecond}
}

func defaultOutput() Output { return Output{To: ToFile, Buffer: 32 << 20} }

func (l *Live) validate(v *validator) {
	v.require(8<<20 <= l.Ring && l.Ring <= 2<<30, "live.ring", "must be from 8MiB to 2GiB")
	v.require(l.StatsInterval >= time.Second, "live.stats-interval", "must be at least 1s")
	if strings.EqualFold(l.Metrics, MetricsOff) {
		l.Metrics = MetricsOff
	}
	_, _, err := net.SplitHostPort(l.Metrics)
	v.require(err == nil || l.Metrics == MetricsOff, "live.metrics", "must be an address such as "+DefaultMetrics+", or off")
}

func (i *Inline) validate(v *validator) {
	v.require(i.VerdictDeadline >= time.Millisecond, "inline.verdict-deadline", "must be at least 1ms")
	v.require(i.StallTimeout >= 100*time.Millisecond, "inline.stall-timeout", "must be at least 100ms")
}

func (out *Output) validate(v *validator) {
	v.choose(&out.To, "output.to", ToFile, ToStdout, ToUnixStream, ToUnixDgram, ToSyslog)
	v.require(out.Socket != "" || out.To != ToUnixStream && out.To != ToUnixDgram, "output.to", out.To+" needs the socket's path, in output.socket or --output-socket")
	v.require(out.Socket == "" || out.To != ToFile && out.To != ToStdout, "output.socket", "is of no use while events go to "+out.To+"; set output.to or --output")
	v.require(out.Buffer >= 1<<20, "output.buffer", "must be at least 1MiB")
}
