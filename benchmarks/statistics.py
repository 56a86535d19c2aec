"""How often the intervals cover the truth, in 2,000 simulated studies of six subjects for each kind of patch."""

import pandas as pd

from tests.support.simulated_studies import coverage

if __name__ == "__main__":
    kinds = {"middling": (1.8, 0.5), "weak": (0.6, 0.3), "strong": (3.5, 0.5), "erratic": (1.8, 1.2)}
    print(pd.DataFrame({name: coverage(2000, 0, *kind) for name, kind in kinds.items()}).T.map("{:.1%}".format))
    print("Targets: drop 93 to 97%; share at least 93%; equal patches called different in at most 6.5%.")
