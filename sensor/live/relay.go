package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"weir/bpf"
)

// relayFilter is weir's place among a link's tc filters. It is always the same, so a new sensor
// replaces the last one's program in one step. Unlike a TCX or XDP link, it outlives its process.
func relayFilter(index int) *netlink.BpfFilter {
	const handle = 0x77656972 // "weir"
	return &netlink.BpfFilter{
		FilterAttrs: netlink.FilterAttrs{LinkIndex: index, Parent: netlink.HANDLE_MIN_INGRESS, Handle: handle, Priority: 1, Protocol: unix.ETH_P_ALL},
		Fd:          -1, Name: "weir", DirectAction: true,
	}
}

func (w *Wire) openInline() (err error) {
	if len(w.links.all) != 2 {
		return errors.New("inline needs two different interfaces")
	}
	for _, l := range w.links.all {
		if err := l.fitToForward(); err != nil {
			return err
		}
		claim, err := l.claim()
		if err != nil {
			return err
		}
		w.held = append(w.held, claim)
	}
	programs, err := bpf.Load(bpf.Options{Inline: true, FailClosed: w.options.FailClosed, SplitByVLAN: w.options.SplitByVLAN})
	if err != nil {
		return explainDenial("load the eBPF programs that inline needs", err, true)
	}
	if err := w.attach(programs); err != nil {
		programs.Close()
		return err
	}
	if w.sender, err = openSender(w.links.indexes()); err != nil {
		return explainDenial("open a socket to send on", err, true)
	}
	w.held = append(w.held, w.sender)
	if err := w.openSlots(); err != nil {
		return err
	}
	first, second := w.links.all[0], w.links.all[1]
	if err := first.attachRelay(programs.Relay()); err != nil {
		return explainDenial("attach to tc on "+first.name, err, true)
	}
	if err := second.attachRelay(programs.Relay()); err != nil {
		return fmt.Errorf("cannot attach to tc on %s: %w; to undo the rest: weir inline --detach %s", second.name, err, first.name)
	}
	return nil
}

// fitToForward guards the host's own network: nothing that comes in on an inline link reaches the host.
func (l *link) fitToForward() error {
	if !l.ethernet {
		return fmt.Errorf("%s is not an Ethernet interface, which inline needs", l.name)
	}
	addresses, err := netlink.AddrList(l.device(), netlink.FAMILY_ALL)
	for _, address := range addresses {
		if !address.IP.IsLinkLocalUnicast() {
			return fmt.Errorf("%s has the address %s, which inline would cut off; use interfaces without addresses", l.name, address.IP)
		}
	}
	return err
}

func (l *link) device() netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: int(l.index.Load())}}
}

// claim keeps a second sensor off a link: each would forward what the other blocks. The name
// belongs to the network namespace, as the index does, and goes with the process.
func (l *link) claim() (io.Closer, error) {
	claim, err := net.ListenPacket("unixgram", fmt.Sprint("@weir/inline/", l.index.Load()))
	if errors.Is(err, unix.EADDRINUSE) {
		return nil, fmt.Errorf("weir inline is running on %s; stop it first", l.name)
	}
	return claim, err
}

func (l *link) attachRelay(program int) error {
	index := int(l.index.Load())
	hook := &netlink.Clsact{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: index, Handle: netlink.MakeHandle(0xFFFF, 0), Parent: netlink.HANDLE_CLSACT}}
	if err := netlink.QdiscAdd(hook); err != nil && !errors.Is(err, unix.EEXIST) {
		return err
	}
	filter := relayFilter(index)
	filter.Fd = program
	if err := netlink.FilterReplace(filter); errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("another filter may have priority 1 at its ingress: %w", err)
	} else if err != nil {
		return err
	}
	// A socket's promiscuity would end with the sensor, just when the kernel needs it.
	return netlink.SetPromiscOn(l.device())
}

// Detach ends the forwarding, or blocking, that an inline sensor has left in the kernel. It
// returns the interfaces that had any.
func Detach(interfaces []string) (detached []string, err error) {
	links, err := findLinks(interfaces)
	if err != nil {
		return nil, err
	}
	for _, l := range links.all {
		had, err := l.detach()
		if err != nil {
			return detached, err
		}
		if had {
			detached = append(detached, l.name)
		}
	}
	return detached, nil
}

func (l *link) detach() (had bool, err error) {
	claim, err := l.claim()
	if err != nil {
		return false, err
	}
	defer claim.Close()
	relay := relayFilter(int(l.index.Load()))
	filters, err := netlink.FilterList(l.device(), relay.Parent)
	if err != nil || !slices.ContainsFunc(filters, func(f netlink.Filter) bool { return f.Attrs().Handle == relay.Handle }) {
		return false, err
	}
	if err := errors.Join(netlink.FilterDel(relay), netlink.SetPromiscOff(l.device())); err != nil {
		return false, explainDenial("detach from "+l.name, err, true)
	}
	return true, nil
}

// beat keeps the kernel handing over frames for as long as progress advances.
func (w *Wire) beat(ctx context.Context, progress func() uint64) {
	ticker := time.NewTicker(w.options.StallTimeout / 10)
	defer ticker.Stop()
	for last := progress(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if now := progress(); now != last {
			last = now
			w.programs.StayAlive(w.options.StallTimeout)
		}
	}
}
