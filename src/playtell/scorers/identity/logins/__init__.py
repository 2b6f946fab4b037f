"""Record linkage on logins (Fellegi and Sunter, 1969), with three explanations: one person, housemates, strangers.

`identifiers`, `timing` and `names` each compare pairs and give two likelihood ratios against strangers, in the columns
`<aspect>_one` and `<aspect>_house`. `evidence` multiplies them with that of behaviour.
"""
