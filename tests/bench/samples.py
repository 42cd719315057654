"""Made-up HL7 results. Every name, number and value is drawn at random."""

import random

SURNAMES = "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗高"
GIVEN_NAMES = "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚桂英华"
TESTS = [
    ("2345-7", "Glucose", "mmol/L", 3.9, 6.1),
    ("2160-0", "Creatinine", "umol/L", 44, 133),
    ("2951-2", "Sodium", "mmol/L", 135, 145),
    ("2823-3", "Potassium", "mmol/L", 3.5, 5.3),
    ("718-7", "Hemoglobin", "g/L", 115, 175),
    ("6690-2", "Leukocytes", "10*9/L", 3.5, 9.5),
    ("777-3", "Platelets", "10*9/L", 125, 350),
    ("1742-6", "Alanine aminotransferase", "U/L", 7, 50),
    ("1975-2", "Bilirubin", "umol/L", 3.4, 20.5),
    ("2093-3", "Cholesterol", "mmol/L", 2.8, 5.2),
    ("3094-0", "Urea nitrogen", "mmol/L", 2.9, 8.2),
    ("1988-5", "C reactive protein", "mg/L", 0.1, 8),
]


def hl7_results(count, seed=1):
    """Each is one line, with carriage returns between its segments."""
    draw = random.Random(seed)
    for number in range(count):
        time = f"20300131{8 + number // 3600 % 12:02}{number // 60 % 60:02}{number % 60:02}"
        name = f"{draw.choice(SURNAMES)}^{''.join(draw.sample(GIVEN_NAMES, 2))}"
        born = f"{draw.randint(1935, 2025)}{draw.randint(1, 12):02}{draw.randint(1, 28):02}"
        segments = [
            f"MSH|^~\\&|LIS|HOSPITAL-A|EHR|PROVINCE|{time}||ORU^R01^ORU_R01|{number + 7_000_000}|P|2.5",
            f"PID|1||{draw.randrange(10**9):09}^^^HOSPITAL-A^MR||{name}||{born}|{draw.choice('FM')}"
            f"|||||1{draw.randrange(10**10):010}",
            f"PV1|1|{draw.choice('IOE')}|W{draw.randint(1, 30)}^{draw.randint(1, 40)}"
            f"||||D{draw.randint(1, 400)}",
            f"OBR|1|{draw.randrange(10**8)}|{number + 3_000_000}|PANEL^Laboratory panel^L|||{time}",
        ]
        for place, (code, test, unit, low, high) in enumerate(draw.sample(TESTS, draw.randint(4, 12)), 1):
            value = draw.gauss((low + high) / 2, (high - low) / 3)
            flag = "L" if value < low else "H" if value > high else "N"
            segments.append(
                f"OBX|{place}|NM|{code}^{test}^LN||{value:.1f}|{unit}|{low}-{high}|{flag}|||F|||{time}"
            )
        yield "\r".join(segments)
