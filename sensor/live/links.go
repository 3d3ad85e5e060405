package live

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netlink"
	classic "golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"weir/bpf"
)

// link is an interface. It is followed by name, because one that is made anew gets another index.
type link struct {
	name               string
	ethernet, loopback bool
	filter             []classic.Instruction
	// index is kept when the link goes, for the frames that are still in the ring.
	index atomic.Int32
	up    atomic.Bool
}

// links holds the interfaces by port.
type links struct{ all []*link }

func findLinks(names []string) (*links, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var present []string
	for _, i := range interfaces {
		present = append(present, i.Name)
	}
	if slices.Contains(names, "any") {
		names = present
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("name an interface with -i or in live.interfaces; there are %s", strings.Join(present, ", "))
	}
	l := &links{}
	for _, name := range names {
		found, err := netlink.LinkByName(name)
		if err != nil {
			return nil, fmt.Errorf("there is no interface %q, only %s", name, strings.Join(present, ", "))
		}
		if a := found.Attrs(); !slices.Contains(l.indexes(), a.Index) {
			added := &link{name: name, ethernet: a.EncapType == "ether", loopback: a.EncapType == "loopback"}
			added.index.Store(int32(a.Index))
			added.up.Store(true)
			l.all = append(l.all, added)
		}
	}
	if len(l.all) > bpf.MaxLinks {
		return nil, fmt.Errorf("%d interfaces are too many; the limit is %d", len(l.all), bpf.MaxLinks)
	}
	return l, nil
}

func (l *links) names() (names []string) {
	for _, link := range l.all {
		names = append(names, link.name)
	}
	return names
}

func (l *links) indexes() (indexes []int) {
	for _, link := range l.all {
		indexes = append(indexes, int(link.index.Load()))
	}
	return indexes
}

func (l *links) port(index int32) uint8 {
	for port := len(l.all) - 1; port > 0; port-- {
		if l.all[port].index.Load() == index {
			return uint8(port)
		}
	}
	return 0
}

// Up reports, by name, which links are up and have a carrier.
func (w *Wire) Up() map[string]bool {
	up := map[string]bool{}
	for _, link := range w.links.all {
		up[link.name] = link.up.Load()
	}
	return up
}

// listen points the socket at the links' present indexes. It needs no privileges.
func (w *Wire) listen() (err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.programs != nil {
		w.programs.SetLinks(w.links.indexes())
	} else if !w.stopped {
		err = w.attachClassic(w.links.classicFilter())
	}
	// Bound to no interface, the socket is shown every frame of the host, and its filter picks.
	address := &unix.SockaddrLinklayer{Protocol: networkOrder(unix.ETH_P_ALL)}
	if only := w.links.all[0]; len(w.links.all) == 1 {
		if address.Ifindex = int(only.index.Load()); only.loopback {
			err = errors.Join(err, w.setOption(unix.PACKET_IGNORE_OUTGOING, 1))
		}
	}
	if err = errors.Join(err, unix.Bind(w.socket, address)); errors.Is(err, unix.ENODEV) {
		return nil // it has gone again, which followLinks will hear of
	}
	return err
}

// makePromiscuous lasts as long as the socket.
func (w *Wire) makePromiscuous(l *link) {
	if !w.options.Promiscuous || w.options.Inline || !l.ethernet {
		return
	}
	request := &unix.PacketMreq{Ifindex: l.index.Load(), Type: unix.PACKET_MR_PROMISC}
	if err := unix.SetsockoptPacketMreq(w.socket, unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, request); err != nil && !errors.Is(err, unix.ENODEV) {
		w.options.Warn(fmt.Sprintf("%s shows only this host's traffic, since it cannot be made promiscuous: %v", l.name, err))
	}
}

// followLinks looks at the links again whenever the kernel announces a change to any.
func (w *Wire) followLinks(ctx context.Context) error {
	for {
		// The kernel ends a subscription that falls behind.
		if err := w.followSubscription(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (w *Wire) followSubscription(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changes := make(chan netlink.LinkUpdate)
	if err := netlink.LinkSubscribe(changes, ctx.Done()); err != nil {
		return fmt.Errorf("watch the interfaces: %w", err)
	}
	var err error
	for more := true; more; _, more = <-changes {
		for _, l := range w.links.all {
			if err == nil {
				err = w.refresh(l)
			}
		}
		if err != nil {
			cancel()
		}
	}
	return err
}

func (w *Wire) refresh(l *link) error {
	found, err := netlink.LinkByName(l.name)
	_, gone := errors.AsType[netlink.LinkNotFoundError](err)
	if err != nil && !gone {
		return fmt.Errorf("look at %s: %w", l.name, err)
	}
	remade := !gone && found.Attrs().Index != int(l.index.Load())
	if w.options.Inline && (gone || remade) {
		return fmt.Errorf("%s was removed; start weir again when it is back, since forwarding cannot be set up without privileges", l.name)
	}
	// A link that was made anew may have its old index, and binding again costs nothing if it was not.
	if !gone && !w.options.Inline {
		l.index.Store(int32(found.Attrs().Index))
		if err := w.listen(); err != nil {
			return fmt.Errorf("capture on %s again: %w", l.name, err)
		}
		w.makePromiscuous(l)
	}
	up := !gone && found.Attrs().RawFlags&unix.IFF_LOWER_UP != 0
	switch was := l.up.Swap(up); {
	case up && (!was || remade):
		w.options.Warn(l.name + " is up")
	case was && !up:
		w.options.Warn(l.name + " is down; capture goes on when it comes up")
	}
	return nil
}
