package route

import (
	"bytes"
	"encoding/binary"
)

// Slot is the hash slot of a key: that of its {hash tag}, if it has one.
func Slot(key []byte) int {
	if open := bytes.IndexByte(key, '{'); open >= 0 {
		if n := bytes.IndexByte(key[open+1:], '}'); n > 0 {
			key = key[open+1 : open+1+n]
		}
	}
	// Leading zeros do not change this CRC, so the odd bytes go first, as a whole word.
	var word uint64
	odd := len(key) % 8
	if len(key) >= 8 {
		word = binary.BigEndian.Uint64(key) >> (64 - 8*odd)
	} else {
		for _, b := range key {
			word = word<<8 | uint64(b)
		}
	}
	crc := crc16(word)
	for key = key[odd:]; len(key) >= 8; key = key[8:] {
		crc = crc16(crc<<48 ^ binary.BigEndian.Uint64(key))
	}
	return int(crc % Slots)
}

// crc16 has the CRC-16/XMODEM of eight bytes in its low 16 bits. It uses no table,
// which would seldom be in the processor's cache. The quotient by x^16+x^12+x^5+1
// is q = word ^ q>>4 ^ q>>11 ^ q>>16, and each step doubles the reach of those shifts.
func crc16(word uint64) uint64 {
	q := word ^ word>>4 ^ word>>11 ^ word>>16
	q ^= q>>8 ^ q>>22 ^ q>>32
	q ^= q>>16 ^ q>>44
	q ^= q >> 32
	return q ^ q<<5 ^ q<<12
}
