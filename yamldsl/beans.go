package yamldsl

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/internal/suggest"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
)

// A beanType is a class that has a counterpart. Its kind reads the bean's properties.
type beanType struct {
	classes []string
	kind    func(m *mapping, name string) any
}

const strategyPackage = "org.apache.camel.processor.aggregate."

func strategyTypes() []beanType {
	plain := func(class, help string, strategy func() aggregate.Strategy) beanType {
		return beanType{[]string{strategyPackage + class}, func(m *mapping, _ string) any {
			m.is(class, help)
			return strategy()
		}}
	}
	return []beanType{
		plain("UseLatestAggregationStrategy", "Keeps the last message.", aggregate.UseLatest),
		plain("UseOriginalAggregationStrategy", "Keeps the message as it was.", aggregate.UseOriginal),
		plain("GroupedBodyAggregationStrategy", "Makes a list of the bodies.", aggregate.GroupedBody[any]),
		{[]string{strategyPackage + "StringAggregationStrategy"}, func(m *mapping, _ string) any {
			m.is("StringAggregationStrategy", "Joins the bodies as text.")
			return aggregate.String(m.setting("delimiter", "Stands between them.").v)
		}},
	}
}

func beanTypes() []beanType {
	return append(strategyTypes(),
		beanType{[]string{"org.apache.camel.processor.errorhandler.RedeliveryPolicy"}, policyBean},
		beanType{[]string{"org.apache.camel.support.processor.idempotent.MemoryIdempotentRepository"}, memoryRepository},
		beanType{[]string{"caravan.IdempotentRepository"}, stateRepository},
		beanType{dataSourceClasses(), dataSource},
	)
}

func declareBean(m *mapping) bool {
	m.is("beans", "Makes one of the [few classes](#bean-types) that have a counterpart, and binds it to the engine.")
	name := m.setting("name", "").required()
	class := m.setting("type", "").required()
	properties := ask(m, "properties", valueType[node]{shape{name: "mapping"}, func(n node) node { return n }}, "")
	m.cannot("constructors", "use properties")
	m.cannot("builderClass builderMethod destroyMethod factoryBean factoryMethod initMethod", noJava)
	m.cannot("script scriptLanguage scriptPropertyPlaceholders", noScripts)
	if !name.given || !class.given {
		return false
	}
	l := m.loader
	if _, taken := l.bound[name.v]; taken {
		name.node.refuse("%q is bound already; remove one of the two", name.v)
		return false
	}
	l.bound[name.v] = nil // so that a mistake here is not reported again at each use
	if made := makeBean(beanTypes(), class, properties.v, name.v); made != nil {
		l.bound[name.v] = made
		l.engine.Bind(name.v, made)
	}
	return true
}

// makeBean takes properties that may not have been given.
func makeBean(types []beanType, class value[string], properties node, name string) any {
	wanted := strings.TrimPrefix(class.v, "#class:")
	if properties.Node == nil {
		properties = class.node.under(class.node.key, &yaml.Node{Kind: yaml.MappingNode, Line: class.node.Line, Column: class.node.Column})
	}
	var known []string
	for _, t := range types {
		if slices.Contains(t.classes, wanted) {
			return kindOf(func(m *mapping) any { return t.kind(m, name) }).read(properties)
		}
		known = append(known, t.classes...)
	}
	hint := "; Java classes cannot be loaded, but a Go program can bind a value, which routes then name"
	if strings.HasSuffix(wanted, "Repository") && !strings.Contains(wanted, "Memory") {
		hint = "; the keys that Camel has stored cannot be read, so start anew with caravan.IdempotentRepository, which keeps them in the engine's state"
	} else if closest, found := suggest.Closest(wanted, known); found {
		hint = `; did you mean "` + closest + `"?`
	}
	class.node.refuse("the class %q is not supported%s", wanted, hint)
	return nil
}

// policyBean is read again where it is used, since a policy is set on its clause or handler.
func policyBean(m *mapping, name string) any {
	redeliveryPolicy(m, &route.DefaultErrorHandler().Redelivery)
	if m.Node != nil {
		m.loader.policies[name] = m.node
	}
	return nil
}

func memoryRepository(m *mapping, name string) any {
	m.is("MemoryIdempotentRepository", "Keeps keys in memory, so a restart forgets them.")
	m.cannot("cacheSize", "no key is dropped to make room")
	if !m.sound() {
		return nil
	}
	return memory.New().Repository(name)
}

func stateRepository(m *mapping, name string) any {
	m.is("IdempotentRepository", "Keeps keys in the engine's state, under the bean's name.")
	var options []state.RepositoryOption
	option(&options, m.duration("retention", "How long a key is kept."), state.Retention)
	if !m.sound() || m.loader.engine.State() == nil {
		return nil
	}
	return m.loader.engine.State().Repository(name, options...)
}

func (m *mapping) strategy() value[aggregate.Strategy] {
	found := ask(m, "aggregationStrategy", valueType[aggregate.Strategy]{shape{name: "ref"}, func(n node) aggregate.Strategy {
		ref, ok := n.expanded()
		if !ok || !strings.HasPrefix(ref, "#class:") {
			return refTo[aggregate.Strategy]().read(n)
		}
		strategy, _ := makeBean(strategyTypes(), value[string]{v: ref, node: n}, node{}, "").(aggregate.Strategy)
		return strategy
	}}, "A bean, or `#class:` and one of [Camel's ready strategies](#bean-types).")
	m.only("aggregationStrategyMethodAllowNull", "false", "a strategy is no Java method")
	m.cannot("aggregationStrategyMethodName", noJava)
	return found
}

func (m *mapping) strategyOptions() []route.VerbOption {
	if strategy := m.strategy().v; strategy != nil {
		return []route.VerbOption{route.AggregationStrategy(strategy)}
	}
	return nil
}
