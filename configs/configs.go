// Package configs builds the example policy into the binary, so that the demo
// runs away from the checkout.
package configs

import _ "embed"

// HubServer is the text of hub-server.yaml.
//
//go:embed hub-server.yaml
var HubServer string
