package config

import "time"

// Behaviour is the built-in detector of hosts. All but Enabled and Learn also apply to plugins that want hosts.
type Behaviour struct {
	Enabled  bool          `yaml:"enabled"`
	Learn    time.Duration `yaml:"learn"`
	Window   time.Duration `yaml:"window"`
	MaxHosts int           `yaml:"max-hosts"`
	// State is the file in which a live sensor keeps what it has learnt. If empty, it is in the log folder.
	State string `yaml:"state"`
}

func defaultBehaviour() Behaviour {
	return Behaviour{Enabled: true, Learn: 24 * time.Hour, Window: 5 * time.Minute, MaxHosts: 16_000}
}

func (b *Behaviour) validate(v *validator) {
	v.require(time.Second <= b.Window && b.Window <= time.Hour && b.Window%time.Second == 0, "detectors.behaviour.window", "must be whole seconds, from 1s to 1h")
	v.require(time.Second <= b.Learn && b.Learn <= 90*24*time.Hour, "detectors.behaviour.learn", "must be from 1s to 2160h")
	v.require(1 <= b.MaxHosts && b.MaxHosts <= 1_000_000, "detectors.behaviour.max-hosts", "must be from 1 to 1000000")
}
