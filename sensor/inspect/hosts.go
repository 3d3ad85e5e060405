package inspect

import "weir/sensor/usage"

// Watchers returns the detectors that want the windows of hosts.
func (in *Inspector) Watchers() (watchers []usage.Detector) {
	for _, detector := range in.detectors {
		if detector.Description().Hosts {
			watchers = append(watchers, detector)
		}
	}
	return watchers
}
