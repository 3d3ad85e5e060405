package ftp

import (
	"bytes"
	"net/netip"
	"strconv"
)

// parseEndpoint finds the address and port in the argument of PORT, EPRT or LPRT, or in the
// reply to PASV, EPSV or LPSV. The port is zero if there is none, and the address may be missing.
func parseEndpoint(text []byte) netip.AddrPort {
	if end := parseExtended(text[bytes.IndexByte(text, '(')+1:]); end.Port() != 0 {
		return end
	}
	// RFC 1123 has clients scan for the digits, since servers differ in what surrounds them.
	var numbers []byte
	text = bytes.ReplaceAll(text, []byte(", "), []byte(","))
	for list := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r != ',' && (r < '0' || r > '9') }) {
		numbers = numbers[:0]
		for digits := range bytes.SplitSeq(list, []byte(",")) {
			if n, err := strconv.ParseUint(string(digits), 10, 8); err == nil {
				numbers = append(numbers, byte(n))
			}
		}
		var address []byte
		switch len(numbers) {
		case 6:
			address = numbers[:4]
		case 9, 21: // RFC 1639: family, length, address, length, port
			address = numbers[2 : len(numbers)-3]
		default:
			continue
		}
		ip, _ := netip.AddrFromSlice(address)
		return netip.AddrPortFrom(ip, uint16(numbers[len(numbers)-2])<<8|uint16(numbers[len(numbers)-1]))
	}
	return netip.AddrPort{}
}

// parseExtended reads RFC 2428's |family|address|port|, with any delimiter.
func parseExtended(text []byte) netip.AddrPort {
	if len(text) == 0 || '0' <= text[0] && text[0] <= '9' {
		return netip.AddrPort{}
	}
	fields := bytes.SplitN(text, text[:1], 5)
	if len(fields) < 5 {
		return netip.AddrPort{}
	}
	port, err := strconv.ParseUint(string(fields[3]), 10, 16)
	if err != nil {
		return netip.AddrPort{}
	}
	ip, _ := netip.ParseAddr(string(fields[2]))
	return netip.AddrPortFrom(ip.WithZone("").Unmap(), uint16(port))
}

// parseSize reads the "(1234 bytes)" with which many servers begin a download.
func parseSize(text []byte) (int64, bool) {
	digits, _, found := bytes.Cut(text[bytes.LastIndexByte(text, '(')+1:], []byte(" bytes)"))
	size, err := strconv.ParseInt(string(digits), 10, 64)
	return size, found && err == nil
}
