package policy

import (
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"
)

func compiledSchema(t *testing.T, pointer string) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../configs/policy.schema.json#" + pointer)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func validate(t *testing.T, schema *jsonschema.Schema, text string) error {
	t.Helper()
	var tree any
	if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
		t.Fatal(err)
	}
	return schema.Validate(tree)
}

func TestTheSchemaHasTheLoadersFields(t *testing.T) {
	for pointer, want := range map[string][]string{
		"": fileFields.Names(), "/$defs/rule": ruleFields.Names(), "/$defs/onValue": onValueFields.Names(),
		"/$defs/retention": retentionFields.Names(), "/$defs/use": useFields.Names(),
	} {
		if got := slices.Sorted(maps.Keys(compiledSchema(t, pointer).Properties)); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", pointer, got, want)
		}
	}
}

func TestTheSchemaHasTheLoadersWords(t *testing.T) {
	var presetNames []string
	for _, preset := range Presets() {
		presetNames = append(presetNames, preset.Name)
	}
	for pointer, want := range map[string][]string{
		"/$defs/mode": modeNames, "/properties/unmatched": unmatchedNames, "/$defs/presetName": presetNames,
		"/$defs/rule/properties/overflow": overflowNames, "/$defs/rule/properties/newest": endNames,
		"/$defs/retention/properties/score":     scoreNames,
		"/$defs/rule/properties/ignore/anyOf/0": slices.DeleteFunc(slices.Clone(kindNames), func(name string) bool { return name == Unmatched.String() }),
	} {
		var got []string
		for _, word := range compiledSchema(t, pointer).Enum.Values {
			got = append(got, word.(string))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", pointer, got, want)
		}
	}
}

func TestTheSchemaAcceptsValidPolicies(t *testing.T) {
	texts := []string{everyField, "version: 1\nuse: rq\nrules:\nx-note: 1"}
	for _, name := range []string{"hub-server", "retention"} {
		text, err := os.ReadFile("../configs/" + name + ".yaml")
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, string(text))
	}
	for _, preset := range Presets() {
		texts = append(texts, builtIn(preset.Source("app")))
	}
	schema := compiledSchema(t, "")
	for _, text := range texts {
		parsedPolicy(t, text)
		if err := validate(t, schema, text); err != nil {
			t.Error(err)
		}
	}
}

func TestTheSchemaRefusesWhatIsWrongInShape(t *testing.T) {
	schema := compiledSchema(t, "")
	for _, m := range shapeMistakes {
		if validate(t, schema, m.file) == nil {
			t.Errorf("the schema misses that %s", m.name)
		}
	}
}
