"""The stored names of a U-Net's parts."""

from lrsd.predictors.unet import Layer, Level, UNet
from lrsd.runtime.schema import Schema, record

UNETS: Schema = {
    UNet: record("UNet", "levels"),
    Level: record("Level", "down encoder decoder up"),
    Layer: record("Layer", "weights bias"),
}
