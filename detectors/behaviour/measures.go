package behaviour

import (
	"math"

	"weir/detectors/plugin"
)

const (
	bytesSent = iota
	bytesReceived
	packetsSent
	packetsReceived
	connections
	peers
	newPeers
	ports
	failed
	dns
	regular
	measureCount
)

// row has a number for each measure.
type row [measureCount]float64

var measures = [measureCount]struct {
	name, words string
	// unit is an amount too small to matter. A host that has none of a measure may have three units unremarked.
	unit  float64
	class class
}{
	bytesSent:       {"bytes_sent", "data sent", 3e6, upload},
	bytesReceived:   {"bytes_received", "data received", 100e6, heavyUse},
	packetsSent:     {"packets_sent", "packets sent", 40e3, heavyUse},
	packetsReceived: {"packets_received", "packets received", 80e3, heavyUse},
	connections:     {"connections", "connections opened", 200, heavyUse},
	peers:           {"peers", "peers contacted", 50, probing},
	newPeers:        {"new_peers", "peers not contacted before", 40, probing},
	ports:           {"ports", "ports contacted", 6, probing},
	failed:          {"failed", "connections refused or not answered", 3, probing},
	dns:             {"dns", "DNS lookups", 150, heavyUse},
	regular:         {"regular", "new peers contacted at regular intervals", 0.05, beacon},
}

// countsOf returns the measures that a window gives by itself.
func countsOf(w *plugin.HostWindow) row {
	return row{
		bytesSent: float64(w.BytesSent), bytesReceived: float64(w.BytesReceived),
		packetsSent: float64(w.PacketsSent), packetsReceived: float64(w.PacketsReceived),
		connections: float64(w.Connections), peers: float64(w.Peers), ports: float64(w.Ports), failed: float64(w.Failed), dns: float64(w.Dns),
	}
}

// levelOf puts an amount on the scale that the networks see, where a step is a factor.
func levelOf(measure int, amount float64) float64 { return math.Log1p(amount / measures[measure].unit) }

func amountOf(measure int, level float64) float64 {
	return math.Round(math.Expm1(min(max(level, 0), maxLevel)) * measures[measure].unit)
}

// Rows that are gathered for learning take a byte a measure.
const (
	stepsPerLevel = 16
	maxLevel      = math.MaxUint8 / stepsPerLevel
)

func pack(level float64) uint8  { return uint8(math.Round(min(level, maxLevel) * stepsPerLevel)) }
func unpack(step uint8) float64 { return float64(step) / stepsPerLevel }
