from effectlens._errors import EffectLensError, InputError, ModelError

__all__ = ["EffectLensError", "InputError", "ModelError"]
