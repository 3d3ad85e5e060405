package behaviour

import (
	"encoding/binary"
	"math"

	"weir/detectors/plugin"
)

// stateVersion changes with memory, the measures and the networks' shapes.
const stateVersion = 1

// state returns the profile's memory, and then its gathered rows or else its networks, as float32.
func (p *profile) state() []byte {
	const usualSize = 4608
	state, _ := binary.Append(make([]byte, 0, usualSize), binary.LittleEndian, &p.memory) // its size is fixed
	if !p.Learnt {
		return append(state, p.gathered...)
	}
	for _, net := range p.nets {
		for _, x := range net.State {
			state = binary.LittleEndian.AppendUint32(state, math.Float32bits(float32(x)))
		}
	}
	return state
}

// restore makes p the profile in a window's state, or else a blank one.
func (p *profile) restore(w *plugin.HostWindow) {
	if !p.decode(w.State) || p.Seconds != w.Seconds || p.Episode.Lasted > relearnAfter {
		p.forget(w)
	}
}

func (p *profile) forget(w *plugin.HostWindow) {
	p.memory, p.gathered = memory{Version: stateVersion, Seconds: w.Seconds}, p.gathered[:0]
}

func (p *profile) decode(state []byte) (ok bool) {
	size, err := binary.Decode(state, binary.LittleEndian, &p.memory)
	if err != nil || p.Version != stateVersion {
		return false
	}
	if state = state[size:]; !p.Learnt {
		p.gathered = append(p.gathered[:0], state...)
		return len(state)%measureCount == 0
	}
	if len(state) != 4*(len(p.nets[0].State)+len(p.nets[1].State)) {
		return false
	}
	for _, net := range p.nets {
		for i := range net.State {
			net.State[i], state = float64(math.Float32frombits(binary.LittleEndian.Uint32(state))), state[4:]
		}
	}
	return true
}
