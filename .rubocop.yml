AllCops:
  TargetRubyVersion: 3.1
  NewCops: disable
  SuggestExtensions: false
  Exclude: [build/**/*, node_modules/**/*]

Style/StringLiterals: { EnforcedStyle: double_quotes }
Style/StringLiteralsInInterpolation: { EnforcedStyle: double_quotes }
Style/FrozenStringLiteralComment: { Enabled: false }
Style/Documentation: { Include: [gem/lib/**/*] }
Style/FormatStringToken: { Enabled: false }
Metrics/MethodLength: { Max: 25 }
Metrics/AbcSize: { Max: 45 }
Metrics/ClassLength: { Max: 300 }
Metrics/ModuleLength: { Max: 200 }
Metrics/CyclomaticComplexity: { Max: 12 }
Metrics/PerceivedComplexity: { Max: 12 }
Metrics/ParameterLists: { CountKeywordArgs: false }
Naming/MethodParameterName: { MinNameLength: 1 }
