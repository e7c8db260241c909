"""Words that tell a diagnosis, a medication or a belief, whatever field they are in."""

from __future__ import annotations

import re

_WORDS = frozenset(
    """
    abortion acne adhd aids alcoholism alzheimer alzheimers angina anorexia anxiety apnea asthma
    autism bipolar bulimia cancer celiac chemo chemotherapy chlamydia cholera copd covid crohn
    dementia depression diabetes diabetic dialysis dyslexia eczema emphysema epilepsy gonorrhea
    gout herpes hiv hpv hypertension infertility influenza insomnia ivf lupus malaria measles
    menopause migraine miscarriage obesity ocd overdose parkinson parkinsons pneumonia pregnant
    ptsd rehab schizophrenia suicidal suicide syphilis tumor tumour ulcer
    adderall antidepressant aspirin codeine estrogen fentanyl heroin ibuprofen insulin metformin
    methadone morphine naloxone opioid oxycodone paracetamol prednisone prozac ritalin sertraline
    testosterone valium viagra warfarin xanax
    agnostic atheist baptist buddhism buddhist catholic christianity evangelical hindu hinduism
    islam jewish judaism lutheran methodist mormon muslim protestant sikh
    asexual bisexual gay heterosexual homosexual lesbian queer transgender
    krebs schwanger katholisch evangelisch judisch muslimisch schwul lesbisch
    asma asthme diabete sida vih depresion depressao depressione embarazada enceinte cancro
    catolico catolica catholique cattolico musulman musulmana musulmano judio juif
    """.split()
)
_MEDICAL_ENDING = re.compile(
    r"(?<=...)(?:itis|[^n]osis|a?emia|pathy|plegia|ectomy|carcinoma|phoma|noma|coma|algia|cillin"
    r"|mycin|cycline|statin|sartan|prazole|olol|pril|oxetine|azepam|azolam|umab|imab|ovir|avir)\Z"
)
_NOT_MEDICAL = frozenset("academia bohemia empathy sympathy nostalgia tacoma sonoma".split())


def is_sensitive_word(folded: str) -> bool:
    return folded in _WORDS or (
        _MEDICAL_ENDING.search(folded) is not None and folded not in _NOT_MEDICAL
    )
