package live

import (
	"encoding/binary"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"weir/reassembly/packet"
)

const (
	addressesSize = 12
	ethernetSize  = 14
	tagSize       = 4
)

var be, native = binary.BigEndian, binary.NativeEndian

// view returns the kernel's structure at an offset in a ring.
func view[T any](memory []byte, offset int) *T { return (*T)(unsafe.Pointer(&memory[offset])) }

// ours reports whether a block or slot has been handed over by the kernel.
func ours(status *uint32) bool { return atomic.LoadUint32(status)&unix.TP_STATUS_USER != 0 }

func isEthernet(hardware uint16) bool {
	return hardware == unix.ARPHRD_ETHER || hardware == unix.ARPHRD_LOOPBACK
}

// restoreTag puts back the VLAN tag that the kernel or the card took off. The frame begins at
// start in memory, which has room before it, so only the addresses move.
func restoreTag(frame *packet.Frame, memory []byte, start int, status uint32, protocol, tag uint16) {
	if status&unix.TP_STATUS_VLAN_TPID_VALID == 0 {
		protocol = unix.ETH_P_8021Q
	}
	data := memory[start-tagSize : start+len(frame.Data)]
	copy(data, frame.Data[:addressesSize])
	be.PutUint16(data[addressesSize:], protocol)
	be.PutUint16(data[addressesSize+2:], tag)
	frame.Data, frame.Length = slices.Clip(data), frame.Length+tagSize
}

// networkOrder is htons.
func networkOrder(n uint16) uint16 {
	var bytes [2]byte
	be.PutUint16(bytes[:], n)
	return native.Uint16(bytes[:])
}
