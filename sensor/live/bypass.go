package live

import (
	"weir/bpf"
	"weir/reassembly"
	"weir/reassembly/packet"
)

// Bypass returns the kernel's table of flows to keep from the sensor, or nil if there is none.
func (w *Wire) Bypass() reassembly.Bypass {
	if w.programs == nil || !w.options.Bypass {
		return nil
	}
	return bypass{&w.programs.Flows}
}

type bypass struct{ flows *bpf.Flows }

func kernelKey(key *packet.Key) *bpf.Key {
	k := &bpf.Key{Addr: key.Addr, Port: key.Port, VLAN: key.VLAN[0], Version: key.Version}
	if key.Version == 4 {
		clear(k.Addr[0][:12])
		clear(k.Addr[1][:12])
	}
	return k
}

func (b bypass) Add(p *packet.Packet) bool {
	return p.Key.Proto == packet.TCP && p.Key.VLAN[1] == 0 && b.flows.Add(kernelKey(&p.Key))
}

func (b bypass) Counts(key *packet.Key) reassembly.Bypassed {
	return reassembly.Bypassed(b.flows.Counts(kernelKey(key)))
}

func (b bypass) Remove(key *packet.Key) reassembly.Bypassed {
	return reassembly.Bypassed(b.flows.Remove(kernelKey(key)))
}
